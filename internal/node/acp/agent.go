// Package acp drives one agent process through one session of the Agent Client Protocol.
//
// It promises that a [Listener] is given every update in the order it was written, before any
// permission request or response that follows it. Nothing is queued: an agent that writes faster
// than its listener reads is held up by the pipe. Every call returns when its context ends,
// whatever the agent does, and after [Agent.Close] the listener gets no more updates.
package acp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	sdk "github.com/coder/acp-go-sdk"
	"github.com/jonboulle/clockwork"

	"inflight/internal/node/proc"
	"inflight/internal/text"
	"inflight/internal/version"
)

const (
	writeTimeout      = 10 * time.Second
	replyTimeout      = 30 * time.Second
	newSessionTimeout = 120 * time.Second
	// With proc's grace and its wait after SIGKILL, this makes the five seconds that teardown has.
	cancelGrace = 500 * time.Millisecond
	exitWait    = time.Second // for an exit status to explain a pipe that closed
	lastWords   = proc.DefaultGrace + time.Second
)

// Listener follows a session. Its methods may be called at the same time.
type Listener interface {
	// Update must not block for long: the agent waits for it.
	Update(Update)
	// Permit answers a permission request. ctx ends when the agent withdraws it or is closed.
	Permit(ctx context.Context, request Permission) Verdict
}

// Options say which agent to run, and for whom.
type Options struct {
	Process  proc.Spec
	Listener Listener
	Clock    clockwork.Clock // for the time limits on replies; nil means real
	Log      *slog.Logger    // nil means none
}

// Session is what an agent is given before its prompt.
type Session struct {
	MCPServers    []sdk.McpServer
	ConfigOptions map[string]string
}

// Agent is a running agent. Its methods are for one goroutine, and Close must be the last.
type Agent struct {
	options Options
	process *proc.Process
	stdin   *input
	stdout  *gate
	conn    *sdk.Connection
	writers sync.WaitGroup // goroutines that may be in the SDK, blocked on the agent

	hello      greeting
	session    sdk.SessionId
	unanswered <-chan struct{} // closed when the call that was given up on returns
}

// Start runs the agent's process. It says nothing to it yet.
func Start(o Options) (*Agent, error) {
	o.Clock, o.Log = cmp.Or(o.Clock, clockwork.NewRealClock()), cmp.Or(o.Log, slog.New(slog.DiscardHandler))
	o.Process.Agent = true
	process, err := proc.Start(o.Process)
	if err != nil {
		return nil, err
	}
	a := &Agent{options: o, process: process, stdout: newGate(process.Stdout, o.Listener)}
	a.stdin = &input{file: process.Stdin, wrote: a.stdout.served}
	a.conn = sdk.NewConnection(a.serve, a.stdin, a.stdout)
	a.conn.SetLogger(slog.New(slog.DiscardHandler)) // it would log the agent's text raw
	return a, nil
}

type greeting struct {
	ProtocolVersion   *int
	AgentInfo         struct{ Name, Version string }
	AuthMethods       []struct{ Name, Description string }
	AgentCapabilities struct{ MCPCapabilities struct{ HTTP, SSE bool } }
}

// Open does the handshake and opens the session. An option that cannot be set is only logged.
func (a *Agent) Open(ctx context.Context, s Session) error {
	if err := a.initialize(ctx); err != nil {
		return err
	}
	if err := a.newSession(ctx, s.MCPServers); err != nil {
		return err
	}
	for _, id := range slices.Sorted(maps.Keys(s.ConfigOptions)) {
		if err := a.configure(ctx, id, s.ConfigOptions[id]); ctx.Err() != nil {
			return ctx.Err()
		} else if err != nil {
			a.options.Log.Warn("cannot set a default config option", "option", id, "error", text.Line(err.Error()))
		}
	}
	return nil
}

func (a *Agent) initialize(ctx context.Context) (err error) {
	// Not the SDK's type, which spells out each capability that we lack.
	params := struct {
		Version      int                `json:"protocolVersion"`
		Capabilities struct{}           `json:"clientCapabilities"`
		Info         sdk.Implementation `json:"clientInfo"`
	}{Version: sdk.ProtocolVersionNumber, Info: sdk.Implementation{Name: "inflight", Version: version.Release()}}
	a.hello, err = call[greeting](ctx, a, sdk.AgentMethodInitialize, params, replyTimeout)
	return err
}

func (a *Agent) newSession(ctx context.Context, servers []sdk.McpServer) error {
	// An agent would skip such a server without a word, and work with tools missing.
	for _, s := range servers {
		const unusable = "the agent does not support MCP over %s, which server %q needs; offer it over stdio"
		switch can := a.hello.AgentCapabilities.MCPCapabilities; {
		case s.Http != nil && !can.HTTP:
			return fmt.Errorf(unusable, "HTTP", s.Http.Name)
		case s.Sse != nil && !can.SSE:
			return fmt.Errorf(unusable, "SSE", s.Sse.Name)
		}
	}
	cwd, err := filepath.Abs(a.options.Process.Dir)
	if err != nil {
		return err
	}
	params := sdk.NewSessionRequest{Cwd: cwd, McpServers: append([]sdk.McpServer{}, servers...)}
	opened, err := call[struct{ SessionID sdk.SessionId }](ctx, a, sdk.AgentMethodSessionNew, params, newSessionTimeout)
	if a.session = opened.SessionID; err == nil && a.session == "" {
		return errors.New("the agent answered session/new without a sessionId")
	}
	return err
}

func (a *Agent) configure(ctx context.Context, id, value string) error {
	params := map[string]string{"sessionId": string(a.session), "configId": id, "value": value}
	_, err := call[struct{}](ctx, a, sdk.AgentMethodSessionSetConfigOption, params, replyTimeout)
	if _, refused := errors.AsType[*Refusal](err); refused {
		_, err = a.prompt(ctx, replyTimeout, "/"+id+" "+value)
	}
	return err
}

// Prompt runs one turn, for as long as ctx allows. Empty blocks are left out.
func (a *Agent) Prompt(ctx context.Context, blocks ...string) (Turn, error) {
	return a.prompt(ctx, 0, blocks...)
}

func (a *Agent) prompt(ctx context.Context, limit time.Duration, blocks ...string) (Turn, error) {
	params := sdk.PromptRequest{SessionId: a.session}
	for _, block := range blocks {
		if block != "" {
			params.Prompt = append(params.Prompt, sdk.TextBlock(block))
		}
	}
	end, err := call[turnEnd](ctx, a, sdk.AgentMethodSessionPrompt, params, limit)
	if err != nil {
		return Turn{}, err
	}
	return a.stdout.lastAnswer().turn(end), nil
}

// Close cancels a turn that is still running, and stops the agent and all that it started.
// It reports whether no process is left.
func (a *Agent) Close() (stopped bool) {
	if a.unanswered != nil && a.session != "" {
		a.writers.Go(func() {
			_ = a.conn.SendNotification(context.Background(), sdk.AgentMethodSessionCancel, sdk.CancelNotification{SessionId: a.session})
		})
		select {
		case <-a.unanswered:
		case <-a.stdout.ended:
		case <-time.After(cancelGrace):
		}
	}
	a.process.BeginStop()
	select {
	case <-a.stdout.ended: // a tool call announced at the last moment belongs in the ledger
	case <-time.After(lastWords):
	}
	a.stdout.release()
	stopped = a.process.Stop()
	<-a.conn.Done()
	a.writers.Wait()
	return stopped
}

// Stderr returns the end of the agent's stderr.
func (a *Agent) Stderr() string { return a.process.Stderr() }

// input gives each write a time limit, and remembers a failure, which the SDK would flatten.
type input struct {
	file  *os.File
	wrote func()

	mu  sync.Mutex
	err error
}

func (in *input) Write(p []byte) (int, error) {
	defer in.wrote()
	_ = in.file.SetWriteDeadline(time.Now().Add(writeTimeout))
	n, err := in.file.Write(p)
	if err != nil {
		in.mu.Lock()
		defer in.mu.Unlock()
		if in.err = errors.New("closed its input"); errors.Is(err, os.ErrDeadlineExceeded) {
			in.err = fmt.Errorf("did not read its input for %s", writeTimeout)
		}
	}
	return n, err
}

func (in *input) failure() error {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.err
}
