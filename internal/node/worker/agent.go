package worker

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"
	"time"

	"inflight/internal/config"
	"inflight/internal/node/acp"
	"inflight/internal/node/plugin"
	"inflight/internal/node/proc"
	"inflight/internal/rules/budget"
	"inflight/internal/text"
	"inflight/internal/wake"
	"inflight/model/wire"
)

const (
	meterInterval = time.Second
	idleReadings  = 4 // in a row, so that a command that prints every few seconds counts as busy
)

// The variables without which an agent cannot reach its model through a proxy or a private CA.
var networkVariables = []string{
	"HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy", "ALL_PROXY", "all_proxy", "NO_PROXY", "no_proxy",
	"NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE",
}

// runAgent starts the job's agent and runs its turns.
func (j *job) runAgent(launch plugin.Launch) ending {
	spec, session := j.worker.agentSpec(launch, j.lease.Dir, j.config), sessionFor(launch, j.config)
	session.InviteQuestions, session.Resume = j.MayAsk, j.Resume.ID
	if err := j.enterDirectory(&spec); errors.As(err, new(workplaceError)) {
		return j.cannotResume(err)
	} else if err != nil {
		return failed(wire.ErrorWorktree, err.Error())
	}
	j.offerTools(&launch)
	spec.OnStderr, session.MCPServers = j.progress.noteStderr, mcpServers(launch.MCPServers)
	j.progress.begin(terms{
		permissions: launch.Permissions, budget: budget.Lowest(launch.Budget, j.Budget), canHold: j.canHold(), takesQuestions: j.MayAsk,
		inheritedCost: j.Resume.Cost, networkHint: networkHint(spec.Env),
	})
	j.agent = acp.New(acp.Options{Process: spec, Listener: j.progress, Clock: j.worker.options.Clock, Log: j.worker.options.Log})

	err := j.agent.Open(j.ctx, session)
	if errors.As(err, new(*acp.ResumeError)) && j.agent.Diagnose(err).Fault != acp.NeedsLogin {
		return j.explained(j.cannotResume(err))
	}
	if j.ctx.Err() == nil {
		j.worker.checks.learn(j.Location, launch, err)
	}
	if err != nil {
		return j.explained(j.openFailure(err))
	}
	j.progress.beginConversation(j.agent.Steers(), j.resumableSession(spec.Dir))
	j.progress.enter(wire.PhaseWorking)
	meter := j.agent.Process().Meter()
	defer background(j.ctx, func(ctx context.Context) { j.watchProcesses(ctx, meter) })()
	return j.explained(j.converse(senderContext(j.Assignment), instructions(launch.Instructions)))
}

// canHold reports whether the hub can show a hold to an operator, and bring the decision back.
func (j *job) canHold() bool { return j.offer.Has(wire.MethodProgress) && j.offer.Has(wire.MethodAct) }

func (w *Worker) agentSpec(launch plugin.Launch, dir string, c config.Runtime) proc.Spec {
	return proc.Spec{Command: launch.Command, Args: launch.Args, Dir: dir, Env: w.withoutKeys(launch.Env, c)}
}

func sessionFor(launch plugin.Launch, c config.Runtime) acp.Session {
	return acp.Session{ConfigOptions: c.Pool.DefaultConfigOptions, MustAsk: launch.Permissions != config.Allow}
}

// offerTools adds the server through which the agent may delegate.
func (j *job) offerTools(launch *plugin.Launch) {
	if j.worker.options.Tools == nil {
		return
	}
	var server *plugin.MCPServer
	if server, j.release = j.worker.options.Tools(j.Assignment); server != nil {
		others := slices.DeleteFunc(launch.MCPServers, func(s plugin.MCPServer) bool { return s.Name == server.Name })
		launch.MCPServers = append(others, *server)
	}
}

// watchProcesses reports whether the agent's processes are working while it says nothing.
func (j *job) watchProcesses(ctx context.Context, meter *proc.Meter) {
	idle := 0
	for seen := j.progress.activityCount(); wake.Await(ctx, time.After(meterInterval)) == nil; {
		if now := j.progress.activityCount(); now != seen {
			seen, idle = now, 0
			continue
		}
		state := meter.Read()
		idle++
		if state != wire.ProcessesIdle {
			idle = 0
		}
		if idle == 0 || idle >= idleReadings {
			j.progress.noteProcesses(state)
		}
	}
}

func (j *job) openFailure(err error) ending {
	switch j.agent.Diagnose(err).Fault {
	case acp.NotFound:
		return failed(wire.ErrorAgent, "cannot start the agent: "+err.Error()+" (the worker's [agent] command, or the profile's)")
	case acp.NeedsLogin:
		return failed(wire.ErrorNeedsLogin, err.Error())
	case acp.BadOption:
		return failed(wire.ErrorOption, err.Error())
	}
	return failed(wire.ErrorAgent, err.Error())
}

// explained adds to a failure all that may tell its cause.
func (j *job) explained(e ending) ending {
	causeIsKnown := e.kind == wire.ErrorOverBudget || e.kind == wire.ErrorRefused || e.kind == wire.ErrorCutOff
	if e.status != wire.Failed || causeIsKnown {
		return e
	}
	if e.kind == wire.ErrorNeedsLogin {
		e.text += "\nFix: " + j.worker.withKeyHint(j.agent.LoginFix())
	}
	e.text += text.Prefixed("\nIt printed, outside the protocol:\n", j.agent.Stray())
	e.text += j.progress.clues(e.kind == wire.ErrorAgent || e.kind == wire.ErrorModel)
	return e
}

// withKeyHint completes the fix for a missing login.
func (w *Worker) withKeyHint(fix string) string {
	if w.options.Env != nil {
		return fix
	}
	return fix + "; a key in the worker's environment reaches the agent only if [agent] inherit_env names it"
}

// networkHint names, and never quotes, the network settings that the worker has and its agent does not.
func networkHint(agentEnv []string) string {
	dropped := slices.DeleteFunc(slices.Clone(networkVariables), func(name string) bool {
		_, passed := proc.Lookup(agentEnv, name)
		return passed || os.Getenv(name) == ""
	})
	if len(dropped) == 0 {
		return ""
	}
	return "The worker has " + strings.Join(dropped, ", ") + " and its agent does not. If the agent cannot reach its model, add them to [agent] inherit_env."
}
