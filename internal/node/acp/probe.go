package acp

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"inflight/internal/node/proc"
	"inflight/internal/rules/transcript/acpupdate"
	"inflight/internal/text"
	"inflight/model/wire"
)

// Fault is what [Probe] found wrong with a command.
type Fault string

// The faults of a command.
const (
	NotFound    Fault = "not found"
	CannotStart Fault = "cannot start" // it exists but does not run
	NotACP      Fault = "not ACP"
	NeedsLogin  Fault = "needs login"
	BadOption   Fault = "bad option"
	NoSession   Fault = "no session" // it speaks ACP and fails session/new for another reason
)

// ProbeError says why a command cannot serve, and what to do. Its texts are safe to print.
type ProbeError struct {
	Fault  Fault
	Cause  string
	Fix    string // empty when the cause includes it
	Stderr string // its end
}

func (e *ProbeError) Error() string {
	stderr := strings.ReplaceAll(e.Stderr, "\n", "\n  ")
	return e.Cause + text.Prefixed("\nThe end of its stderr:\n  ", stderr) + text.Prefixed("\nFix: ", e.Fix)
}

// Info is what an agent calls itself, if it does, and the mode of its session. Its texts are safe to print.
type Info struct {
	Name, Version string
	Control
}

// Probe checks that a command is an ACP agent that will open a session. It makes no call to a model.
// Its error is a [*ProbeError], unless ctx was cancelled.
func Probe(ctx context.Context, spec proc.Spec, s Session) (Info, error) {
	if spec.Command == "" {
		return Info{}, &ProbeError{Fault: NotFound, Cause: "no agent command was given", Fix: "name one, such as: opencode acp"}
	}
	a := New(Options{Process: spec, Listener: nopListener{}})
	err := a.start(ctx, s.MustAsk)
	if err == nil && a.hello.ProtocolVersion == nil {
		err = errors.New("its answer to initialize has no protocolVersion")
	}
	if err == nil {
		err = a.openSession(ctx, s)
	}
	if err == nil {
		err = a.checkAnnouncedLogin(ctx)
	}
	a.Close()
	switch {
	case err == nil:
		return a.Info(), nil
	case errors.Is(ctx.Err(), context.Canceled):
		return Info{}, ctx.Err()
	}
	return a.Info(), a.Diagnose(err)
}

// Info is known once the agent has been opened.
func (a *Agent) Info() Info {
	info := Info{safe(a.hello.AgentInfo.Name), safe(a.hello.AgentInfo.Version), a.Control()}
	info.Mode = wire.Mode(safe(string(info.Mode)))
	return info
}

var errTooSlow = errors.New("it did not answer in time")

// Diagnose explains an error from [Agent.Open].
func (a *Agent) Diagnose(err error) *ProbeError {
	if errors.Is(err, context.DeadlineExceeded) {
		err = errTooSlow
	}
	problem := a.diagnose(err, strings.Join(append([]string{a.options.Process.Command}, a.options.Process.Args...), " "))
	if stray := a.Stray(); stray != "" {
		problem.Cause += fmt.Sprintf("; it printed %q", stray)
	}
	problem.Cause, problem.Stderr = text.Line(wire.Clip(problem.Cause, wire.MaxOutputBytes)), text.Block(a.Stderr())
	return problem
}

func (a *Agent) diagnose(err error, command string) *ProbeError {
	_, badOption := errors.AsType[*OptionError](err)
	_, badVersion := errors.AsType[*versionError](err)
	switch {
	case errors.Is(err, proc.ErrNotFound):
		return &ProbeError{Fault: NotFound, Cause: err.Error()}
	case a.conn == nil && !errors.Is(err, errTooSlow):
		return &ProbeError{Fault: CannotStart, Cause: err.Error()}
	case badVersion:
		return &ProbeError{Fault: NotACP, Cause: err.Error(), Fix: "use a release of the agent that still speaks version 1"}
	case badOption:
		return &ProbeError{Fault: BadOption, Cause: err.Error(), Fix: "correct the option, or remove it from the worker's file"}
	case wantsLogin(err, a.Stderr()):
		return &ProbeError{Fault: NeedsLogin, Cause: fmt.Sprintf("%q wants a login: %v", command, err), Fix: a.LoginFix()}
	case a.hello.ProtocolVersion != nil:
		return &ProbeError{Fault: NoSession, Cause: fmt.Sprintf("%q cannot open a session: %v", command, err), Fix: "run the agent by itself in this directory, and fix what it reports"}
	}
	return &ProbeError{
		Fault: NotACP, Cause: fmt.Sprintf("%q is not an ACP agent: %v", command, err),
		Fix: "give the command that serves ACP on stdio, such as `opencode acp`; most agents need a subcommand, a flag or an adapter for it",
	}
}

func safe(remote string) string { return text.Line(wire.Headline(remote)) }

// nopListener is the listener of a session that is never prompted.
type nopListener struct{}

func (nopListener) Update(acpupdate.Update)                           {}
func (nopListener) Control(Control)                                   {}
func (nopListener) Permit(context.Context, Permission) func() Verdict { return reject }
func (nopListener) Ask(context.Context, Question) func() Verdict      { return reject }

func reject() Verdict { return Verdict{Choice: Reject} }
