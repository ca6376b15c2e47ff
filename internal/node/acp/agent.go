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
	"encoding/json"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	sdk "github.com/coder/acp-go-sdk"
	"github.com/jonboulle/clockwork"

	"inflight/internal/node/proc"
	"inflight/internal/rules/transcript/acpupdate"
	"inflight/internal/wake"
	"inflight/model/wire"
)

// With proc's grace and its wait after SIGKILL, this makes the five seconds that teardown has.
const cancelGrace = 500 * time.Millisecond

// Listener follows a session. Its methods may be called at the same time, and must not block for
// long: the agent waits for them.
type Listener interface {
	Update(acpupdate.Update)
	// Control is called once the session is ready for a prompt, and whenever its mode changes.
	Control(Control)
	// Permit is given a permission request in its place among the updates. The function that it
	// returns may wait for the verdict. ctx ends when the agent withdraws the request or is closed.
	Permit(ctx context.Context, request Permission) (await func() Verdict)
	// Ask is to questions what Permit is to permission requests.
	Ask(ctx context.Context, question Question) (await func() Verdict)
}

// Control says what a session's mode is, and what the agent asks about in it.
type Control struct {
	Mode wire.Mode
	Asks bool // it is known to ask before it edits a file or runs a command
	// Sandboxed means that it runs commands unasked where they can change nothing, and asks to run them elsewhere.
	Sandboxed bool
}

// Options say which agent to run, and for whom.
type Options struct {
	Process  proc.Spec
	Listener Listener
	Clock    clockwork.Clock // for the time limits on replies; nil means real
	Log      *slog.Logger    // nil means none
}

// Agent is one session with one agent. [Agent.Open] comes first and [Agent.Close] last, and one
// turn runs at a time. Between those two, the other methods may be called from any goroutine.
type Agent struct {
	options  Options
	conn     *connection // nil until the process has started
	survivor bool        // an earlier process of this agent was not seen to stop
	hello    greeting
	heard    wake.Signal // notified when the agent has said something, or sent what awaitUntil waits for

	invitesQuestions bool
	replaying        atomic.Bool // its updates are of an earlier conversation

	mu          sync.Mutex
	session     sdk.SessionId
	mode        wire.Mode
	configured  bool        // until then no work runs in the mode, so the listener is not told of it
	modes       []wire.Mode // all that it offers
	vendor      vendor      // set once, by Open
	askingModes []wire.Mode // those in which this process is known to ask
	commands    []string    // nil until the agent has offered some
	authKind    string      // as the agent last announced it
	answer      answer
	turn        *pendingCall // the last prompt
}

// New returns an agent that has not been started.
func New(o Options) *Agent {
	o.Clock, o.Log = cmp.Or(o.Clock, clockwork.NewRealClock()), cmp.Or(o.Log, slog.New(slog.DiscardHandler))
	o.Process.Agent = true
	return &Agent{options: o, heard: wake.NewSignal()}
}

// receive is the connection's receiver. We declare no capability that brings any other request.
func (a *Agent) receive(ctx context.Context, method string, params json.RawMessage) responder {
	switch method {
	case sdk.ClientMethodSessionUpdate:
		var notification struct {
			SessionID sdk.SessionId
			Update    json.RawMessage
		}
		_ = json.Unmarshal(params, &notification) // what cannot be read still shows that the agent is alive
		a.follow(notification.SessionID, acpupdate.Parse(wire.Raw(notification.Update)))
	case methodAuthStatus:
		a.noteAuthStatus(params)
	case sdk.ClientMethodSessionRequestPermission:
		return a.permit(ctx, params)
	case methodElicit:
		return a.ask(ctx, params)
	}
	return nil
}

func (a *Agent) follow(session sdk.SessionId, u acpupdate.Update) {
	if a.replaying.Load() && u.Kind != acpupdate.CommandsOffered {
		a.heard.Notify()
		return
	}
	a.mu.Lock()
	if a.vendor.commandIsTitle && u.Tool.Kind == wire.ToolExecute {
		u.Tool.Command = cmp.Or(u.Tool.Command, u.Tool.Title)
	}
	ours := session == "" || a.session == "" || session == a.session
	if ours {
		a.answer.follow(u)
		if u.Kind == acpupdate.CommandsOffered {
			a.commands = append([]string{}, u.Commands...)
		}
	}
	a.mu.Unlock()
	switch {
	case !ours && u.Kind != acpupdate.ToolCalled && u.Kind != acpupdate.ToolChanged:
		return // of another session, such as a sub-agent's, only what it does concerns us
	case u.Mode != "":
		a.enterMode(u.Mode)
	case u.Kind == acpupdate.Said, u.Kind == acpupdate.CommandsOffered:
		a.heard.Notify()
	}
	a.options.Listener.Update(u)
}

// awaitUntil waits until holds returns true, or for patience at most. It calls holds under the lock.
func (a *Agent) awaitUntil(ctx context.Context, patience time.Duration, holds func() bool) {
	for limit := time.After(patience); ; {
		a.mu.Lock()
		done := holds()
		a.mu.Unlock()
		if done {
			return
		}
		select {
		case <-a.heard:
		case <-limit:
			return
		case <-ctx.Done():
			return
		}
	}
}

// Interrupt asks the agent to end its turn, which it does with the stop reason "cancelled". It does not wait.
func (a *Agent) Interrupt() {
	a.conn.notify(sdk.AgentMethodSessionCancel, sdk.CancelNotification{SessionId: a.sessionID()})
}

func (a *Agent) sessionID() sdk.SessionId {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.session
}

// Close cancels a turn that is still running, and stops the agent and all that it started.
// It reports whether no process is left.
func (a *Agent) Close() (stopped bool) {
	if a.conn == nil {
		return !a.survivor
	}
	if a.turn != nil {
		select {
		case <-a.turn.done:
		default:
			a.Interrupt()
			select {
			case <-a.turn.done:
			case <-time.After(cancelGrace):
			}
		}
	}
	return a.conn.close() && !a.survivor
}

// Process returns the agent's process, once it is open.
func (a *Agent) Process() *proc.Process { return a.conn.process }

// Stderr returns the end of the agent's stderr.
func (a *Agent) Stderr() string {
	if a.conn == nil {
		return ""
	}
	return a.conn.process.Stderr()
}

// Stray returns the last lines of the agent's stdout that were not ACP.
func (a *Agent) Stray() string {
	if a.conn == nil {
		return ""
	}
	return strings.Join(a.conn.stream.strayLines(), "\n")
}
