package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"inflight/internal/node/proc"
	"inflight/internal/transport/hubclient"
	"inflight/internal/transport/socket"
	"inflight/model/wire"
)

func (n *Node) answer(ctx context.Context, peer socket.Peer, request wire.SocketRequest) (wire.SocketReply, error) {
	switch op := request.(type) {
	case wire.SpawnOp:
		if err := n.refuseAgentsSpawn(peer, op); err != nil {
			return nil, err
		}
		op.User = ""
		if op.Follows != (wire.Ref{}) { // it speaks for an operator, as a message does
			if err := refuseAgents(peer, "a follow-up"); err != nil {
				return nil, err
			}
			op.User = peer.User()
		}
		return n.primary.Spawn(ctx, op)
	case wire.AwaitOp:
		return n.primary.Await(ctx, op)
	case wire.CheckOp:
		return n.primary.Check(op)
	case wire.CancelOp:
		return n.primary.Cancel(ctx, op)
	case wire.ListAgentsOp:
		return n.primary.ListAgents(ctx, op)
	case wire.InfoOp:
		return n.info(ctx), nil
	}
	// Whatever is not listed above is for people, so a new op starts out guarded.
	user := peer.User()
	log := n.options.Log.With("op", request.Op(), "user", user, "pid", peer.PID)
	if err := refuseAgents(peer, request.Op()); err != nil {
		log.Warn("refused a socket request", "error", err)
		return nil, err
	}
	switch op := request.(type) {
	case wire.ActOp:
		op.User = user
		acted, err := n.primary.Act(ctx, op.Act)
		if err == nil && !op.DryRun { // a stock hub keeps no record of who it was
			log.Info("acted", "act", op.Kind, "target", cmp.Or(string(op.Agent), op.Ref.Label()), "reason", wire.Headline(op.Reason))
		}
		return acted, err
	case wire.SendOp:
		op.User = user
		return n.primary.Send(ctx, op.Send)
	case wire.TranscriptOp:
		return n.primary.Transcript(ctx, op.TranscriptQuery)
	case wire.RecallOp:
		return n.primary.Recall(ctx, op.Ref)
	default:
		revision, err := n.changePlugins(request)
		if err == nil {
			log.Info("changed the plugins", "revision", revision)
		}
		return wire.RevisionReply{Revision: revision}, err
	}
}

// refuseAgents keeps an agent, which shares its worker's user, from approving its own requests or
// rewriting its own rules. A caller that cannot be traced is refused too.
func refuseAgents(peer socket.Peer, op wire.Method) error {
	switch agent, err := proc.InAgentTree(peer.PID); {
	case err != nil:
		return fmt.Errorf("%s is refused unless the caller is known not to be an agent: %w", op, err)
	case agent:
		return fmt.Errorf("%s is refused from an agent's process tree: only an operator may do it", op)
	}
	return nil
}

// refuseAgentsSpawn keeps an agent from starting work as a primary, which would pass over the policy
// on workers' delegations, and over the depth of its chain. A caller that cannot be traced is let
// through, as v1 has it: a script may write its spawn and exit without reading the reply.
func (n *Node) refuseAgentsSpawn(peer socket.Peer, op wire.SpawnOp) error {
	if n.worker != nil || op.Token != "" { // an agent's credential is checked by the primary
		return nil
	}
	if agent, _ := proc.InAgentTree(peer.PID); !agent {
		return nil
	}
	n.options.Log.Warn("refused a spawn from an agent's process tree", "pid", peer.PID)
	return socket.WithCode(wire.CodePolicyDenied, errors.New("spawn on a primary's socket is refused from an agent's process tree: "+
		"an agent delegates with the spawn_agent tool that its worker gives it, where the hub's policy allows"))
}

func (n *Node) changePlugins(request wire.SocketRequest) (wire.Revision, error) {
	if n.worker == nil {
		return 0, errors.New("this is a primary's socket, and only a worker has plugins: name a worker's with --socket")
	}
	switch op := request.(type) {
	case wire.PluginAddOp:
		return n.worker.Plugins().Add(op.PluginSpec)
	case wire.PluginRemoveOp:
		return n.worker.Plugins().Remove(op.Name)
	case wire.PluginReloadOp:
		if err := n.reread(); err != nil {
			return 0, fmt.Errorf("nothing was reloaded: %w", err)
		}
		return n.worker.Plugins().Reload()
	default:
		return 0, fmt.Errorf("internal error: %s is not served", request.Op())
	}
}

func (n *Node) reread() error {
	if n.options.Reread == nil {
		return nil
	}
	c, err := n.options.Reread()
	if err != nil {
		return err
	}
	return n.Reload(c)
}

func (n *Node) info(ctx context.Context) wire.InfoReply {
	settings := n.dialled.Load()
	info := wire.InfoReply{
		Identity:   wire.Identity{Namespace: settings.Namespace, Name: settings.Name, Type: settings.Type},
		InstanceID: n.instance, Problem: "still connecting",
	}
	info.URL, _ = hubclient.HubURL(settings.URL) // checked when the settings were taken
	s, problem := n.primary.Link()
	if problem != nil {
		info.Problem = problem.Error()
	}
	if s != nil {
		info.Identity, info.URL, info.Connected, info.Problem = s.CurrentIdentity(ctx), s.URL, true, ""
	}
	return info
}
