package acp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"inflight/internal/node/proc"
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
	message := e.Cause
	if e.Stderr != "" {
		message += "\nThe end of its stderr:\n  " + strings.ReplaceAll(e.Stderr, "\n", "\n  ")
	}
	if e.Fix != "" {
		message += "\nFix: " + e.Fix
	}
	return message
}

// Info is what an agent calls itself, if it does. Its texts are safe to print.
type Info struct{ Name, Version string }

// Probe checks that a command is an ACP agent that will open a session, run in the current directory
// with this process's environment less our keys. Its error is a [*ProbeError], unless ctx was cancelled.
func Probe(ctx context.Context, command ...string) (Info, error) {
	if len(command) == 0 {
		return Info{}, &ProbeError{Fault: NotFound, Cause: "no agent command was given", Fix: "name one, such as: opencode acp"}
	}
	spec := proc.Spec{Command: command[0], Args: command[1:], Env: proc.WithoutKeys(os.Environ())}
	a, err := Start(Options{Process: spec, Listener: deaf{}})
	if errors.Is(err, proc.ErrNotFound) {
		return Info{}, &ProbeError{Fault: NotFound, Cause: text.Line(err.Error())}
	} else if err != nil {
		return Info{}, &ProbeError{Fault: CannotStart, Cause: text.Line(err.Error())}
	}
	problem := a.probe(ctx, strings.Join(command, " "))
	a.Close()
	if problem == nil {
		return Info{safe(a.hello.AgentInfo.Name), safe(a.hello.AgentInfo.Version)}, nil
	}
	if errors.Is(ctx.Err(), context.Canceled) {
		return Info{}, ctx.Err()
	}
	problem.Cause, problem.Stderr = text.Line(wire.Clip(problem.Cause, proc.MaxStderrBytes)), text.Block(a.Stderr())
	return Info{}, problem
}

func (a *Agent) probe(ctx context.Context, command string) *ProbeError {
	err := a.initialize(ctx)
	if err == nil && a.hello.ProtocolVersion == nil {
		err = errors.New("its answer to initialize has no protocolVersion")
	}
	greeted := err == nil
	if greeted {
		if err = a.newSession(ctx, nil); err == nil {
			return nil
		}
	}
	if errors.Is(err, context.DeadlineExceeded) {
		err = errors.New("it did not answer in time")
	}
	switch {
	case wantsLogin(err, a.Stderr()):
		return &ProbeError{Fault: NeedsLogin, Cause: fmt.Sprintf("%q wants a login: %v", command, err), Fix: a.loginFix()}
	case greeted:
		return &ProbeError{Fault: NoSession, Cause: fmt.Sprintf("%q cannot open a session: %v", command, err), Fix: "run the agent by itself in this directory, and fix what it reports"}
	}
	cause := fmt.Sprintf("%q is not an ACP agent: %v", command, err)
	if stray := a.stdout.firstStray(); stray != "" {
		cause += fmt.Sprintf("; it printed %q", stray)
	}
	return &ProbeError{Fault: NotACP, Cause: cause, Fix: "give the command that serves ACP on stdio, such as `opencode acp`; most agents need a subcommand, a flag or an adapter for it"}
}

// Not every agent uses ACP's code: some fail with a generic error, or print a hint and exit.
// The phrases are ones that a usage message would not hold.
var loginPhrases = []string{
	"authentication required", "not authenticated", "unauthenticated", "unauthorized", "not logged in",
	"please log in", "please login", "please sign in", "login required", "run /login", "invalid api key", "api key is missing", "missing api key",
}

func wantsLogin(err error, stderr string) bool {
	if refused, ok := errors.AsType[*Refusal](err); ok && refused.Code == codeAuthRequired {
		return true
	}
	said := strings.ToLower(err.Error() + "\n" + stderr)
	for _, phrase := range loginPhrases {
		if strings.Contains(said, phrase) {
			return true
		}
	}
	return false
}

func (a *Agent) loginFix() string {
	fix := "log in with the agent's own command, or set its API key in this shell, and try again"
	var offers []string
	for _, method := range a.hello.AuthMethods[:min(len(a.hello.AuthMethods), 4)] {
		offers = append(offers, safe(cmp.Or(method.Description, method.Name)))
	}
	if len(offers) > 0 {
		fix += ". It offers: " + strings.Join(offers, "; ")
	}
	return fix
}

func safe(remote string) string { return text.Line(wire.Headline(remote)) }

type deaf struct{}

func (deaf) Update(Update)                              {}
func (deaf) Permit(context.Context, Permission) Verdict { return Verdict{Choice: Reject} }
