package acp_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"inflight/internal/node/acp"
	"inflight/internal/node/proc"
	"inflight/internal/testkit/acptest"
)

func probe(ctx context.Context, command ...string) (acp.Info, error) {
	spec := proc.Spec{Env: os.Environ()}
	if len(command) > 0 {
		spec.Command, spec.Args = command[0], command[1:]
	}
	return acp.Probe(ctx, spec, acp.Session{})
}

func TestProbeAcceptsAnAgentAndNeverPromptsIt(t *testing.T) {
	log := filepath.Join(t.TempDir(), "heard")
	info, err := probe(t.Context(), acptest.Command(acptest.LogTo+log)...)
	if err != nil || info != (acp.Info{Name: "acptest", Version: "1"}) {
		t.Fatalf("Probe = %+v, %v", info, err)
	}
	if heard, _ := os.ReadFile(log); !strings.Contains(string(heard), "session/new") || strings.Contains(string(heard), "session/prompt") {
		t.Errorf("it heard:\n%s", heard)
	}
}

func TestProbeTellsFaultsApart(t *testing.T) {
	const greet = `read l; echo '{"id":1,"result":{"protocolVersion":1}}'; read l; `
	for name, c := range map[string]struct {
		command []string
		fault   acp.Fault
		says    []string
	}{
		"nothing":       {nil, acp.NotFound, []string{"no agent command"}},
		"missing":       {[]string{"no-such-agent"}, acp.NotFound, []string{`"no-such-agent" is not on PATH`, "install"}},
		"a directory":   {[]string{t.TempDir()}, acp.CannotStart, []string{"not an executable"}},
		"another tool":  {acptest.Command(acptest.NotACP), acp.NotACP, []string{"exit status 2", "Welcome to some other tool", "usage: tool", "Fix: "}},
		"an echo":       {[]string{"cat"}, acp.NotACP, []string{"not an ACP agent"}},
		"other RPC":     {[]string{"sh", "-c", `read l; echo '{"id":1,"result":{}}'`}, acp.NotACP, []string{"protocolVersion"}},
		"version 2":     {[]string{"sh", "-c", `read l; echo '{"id":1,"result":{"protocolVersion":2}}'`}, acp.NotACP, []string{"protocol version 2"}},
		"escapes":       {[]string{"sh", "-c", `printf '\033[2Jboom' >&2`}, acp.NotACP, []string{"␛[2Jboom"}},
		"login by code": {acptest.Command(acptest.NeedsLogin), acp.NeedsLogin, []string{"no credentials found", "acptest login"}},
		"login by exit": {[]string{"sh", "-c", `echo Not logged in >&2; exit 1`}, acp.NeedsLogin, []string{"Not logged in", "Fix: log in"}},
		"no session":    {[]string{"sh", "-c", greet + `echo '{"id":2,"error":{"code":1,"message":"bad model"}}'`}, acp.NoSession, []string{"bad model"}},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := probe(t.Context(), c.command...)
			if problem, ok := errors.AsType[*acp.ProbeError](err); !ok || problem.Fault != c.fault {
				t.Fatalf("got %#v, want %s", err, c.fault)
			}
			for _, want := range c.says {
				if !strings.Contains(err.Error(), want) {
					t.Errorf("no %q in:\n%v", want, err)
				}
			}
		})
	}
}

func TestProbeOfAMuteCommandEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
	defer cancel()
	_, err := probe(ctx, acptest.Command(acptest.Mute)...)
	if problem, ok := errors.AsType[*acp.ProbeError](err); !ok || problem.Fault != acp.NotACP || !strings.Contains(problem.Cause, "in time") {
		t.Errorf("got %v", err)
	}
}
