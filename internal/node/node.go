// Package node is one runtime: a hub link, a primary, a worker if it is one, and the local socket.
//
// [Start] returns once the socket is bound and never waits for the hub. A reload ends no work: a
// change that needs a new connection is made at once if the work would carry over to it, and otherwise
// waits until there is none. [Node.Close] lets a worker finish, with its link and its socket still
// serving, and returns when nothing of the node is left.
// The package touches no configuration file and no signal.
package node

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"

	"github.com/google/uuid"
	"github.com/jonboulle/clockwork"

	"inflight/internal/config"
	"inflight/internal/mcp"
	"inflight/internal/node/plugin"
	"inflight/internal/node/primary"
	"inflight/internal/node/worker"
	"inflight/internal/transport/hubclient"
	"inflight/internal/transport/socket"
	"inflight/internal/wake"
	"inflight/model/wire"
)

// Options configure a [Node]. Only Config is required.
type Options struct {
	Config     config.Runtime
	Socket     string                         // empty means the config's path, else OpenAB's default
	Env        []string                       // see [worker.Options]
	Executable string                         // what agents run as `inflight mcp`; empty means this program
	Reread     func() (config.Runtime, error) // lets plugin_reload include an edit that was only just saved
	Clock      clockwork.Clock
	Log        *slog.Logger
}

// Node is a running runtime. It is safe for concurrent use.
type Node struct {
	options  Options
	instance wire.InstanceID
	owner    *hubclient.Owner
	server   *socket.Server
	primary  *primary.Primary
	worker   *worker.Worker // nil on a primary

	config    atomic.Pointer[config.Runtime]
	dialled   atomic.Pointer[config.ControlPlane] // what the link uses; it may lag an edit while there is work
	reloading sync.Mutex
	edited    wake.Signal

	running context.Context
	stop    context.CancelFunc
	linking sync.WaitGroup
	closing sync.Once
}

// Start binds the socket and starts to dial. If ctx ends, the node leaves its hub and drops its work at
// once, which also cuts a drain short. [Node.Close] must be called either way.
func Start(ctx context.Context, o Options) (*Node, error) {
	o, err := o.withDefaults()
	if err != nil {
		return nil, err
	}
	n := &Node{options: o, instance: wire.InstanceID(uuid.NewString()), edited: wake.NewSignal()}
	if n.server, err = socket.Listen(o.Socket, socket.Options{Clock: o.Clock, Log: o.Log}); err != nil {
		return nil, err
	}
	role := o.Config.ControlPlane.Type
	o.Log.Info("listening on the local socket", "path", n.Socket(), "type", role, "instance", n.instance,
		"mcp", "over stdio, with `inflight mcp`; no port is open")
	n.config.Store(&o.Config)
	n.dialled.Store(&o.Config.ControlPlane)
	n.primary = primary.New(primary.Options{Role: role, Clock: o.Clock, Log: o.Log})
	if role == wire.Worker {
		n.worker = worker.New(worker.Options{Config: o.Config, Env: o.Env, Tools: n.tools, CheckAgent: true, Clock: o.Clock, Log: o.Log})
	}
	n.owner = hubclient.NewOwner(n.held)
	n.owner.Succeeds = n.claimSocket()
	n.running, n.stop = context.WithCancel(ctx)
	n.linking.Go(n.stayLinked)
	n.server.Serve(n.answer)
	return n, nil
}

func (o Options) withDefaults() (_ Options, err error) {
	if err := check(o.Config); err != nil {
		return o, err
	}
	if o.Socket = cmp.Or(o.Socket, o.Config.Socket.Path); o.Socket == "" {
		if o.Socket, err = socket.DefaultPath(); err != nil {
			return o, err
		}
	}
	o.Clock = cmp.Or(o.Clock, clockwork.NewRealClock())
	o.Log = cmp.Or(o.Log, slog.New(slog.DiscardHandler))
	if o.Executable == "" {
		o.Executable, err = os.Executable()
	}
	return o, err
}

func check(c config.Runtime) error {
	if err := c.Validate(); err != nil {
		return err
	}
	return endpoint(c.ControlPlane).Check()
}

// Socket returns the absolute path of the node's socket.
func (n *Node) Socket() string { return n.server.Path() }

// Connected waits until the node is registered with its hub. If a dial fails first it returns
// that [*hubclient.Problem]; the node goes on trying.
func (n *Node) Connected(ctx context.Context) error {
	if _, err := n.primary.Session(ctx); err != nil {
		if _, problem := n.primary.Link(); problem != nil {
			return problem
		}
		return cmp.Or(ctx.Err(), err)
	}
	return nil
}

// Reload applies an edited configuration to later work. After an error nothing has changed.
func (n *Node) Reload(c config.Runtime) error {
	n.reloading.Lock()
	defer n.reloading.Unlock()
	old := n.config.Load()
	if err := check(c); err != nil {
		return err
	}
	if from, to := old.ControlPlane.Type, c.ControlPlane.Type; from != to {
		return fmt.Errorf("a running %s cannot become a %s: restart it", from, to)
	}
	if c.Socket != old.Socket {
		n.options.Log.Warn("the socket moves only at a restart", "path", n.Socket())
	}
	n.config.Store(&c)
	if n.worker != nil {
		n.worker.Reload(c)
	}
	n.edited.Notify()
	return nil
}

// Close drains a worker, then leaves the hub, which cancels the attached work that the node initiated.
func (n *Node) Close() {
	n.closing.Do(func() {
		if n.worker != nil {
			n.worker.Drain(n.running)
		}
		n.stop()
		n.linking.Wait()
		n.releaseSocket()
		n.server.Close()
		if n.worker != nil {
			n.worker.Close()
		}
		n.primary.Wait()
	})
}

// tools gives an agent that may delegate an `inflight mcp` of its own. Only our hub says whether
// policy allows that; for a stock hub the file does.
func (n *Node) tools(work wire.Assignment) (*plugin.MCPServer, func()) {
	s, _ := n.primary.Link()
	allowed := work.MayInitiate || s != nil && !s.Offer.Has(wire.MethodWatch) && n.config.Load().Agent.DelegationTools
	if !allowed {
		return nil, nil
	}
	token, release := n.primary.Adopt(work)
	return &plugin.MCPServer{
		Name: mcp.ServerName, Transport: plugin.Stdio,
		Command: n.options.Executable, Args: []string{"mcp", "--socket", n.Socket()},
		Env: map[string]string{mcp.TokenVariable: string(token)},
	}, release
}
