package e2e

import (
	"strings"
	"testing"

	"inflight/internal/testkit/acptest"
	"inflight/internal/testkit/bintest"
)

func TestUpRunsTheUsersAgent(t *testing.T) {
	t.Parallel()
	f := bintest.New(t)
	up := append([]string{"up", "--"}, acptest.Command()...)
	s := open(t, f, []string{"LOGIN=mine", "INFLIGHT_KEY=ours"}, up...)
	s.See(`2/2 ready`, `permissions ask`)

	s.spawn("worker-1", `@run echo "login=$LOGIN key=[$INFLIGHT_KEY] in $PWD"`)
	s.See(`login=mine key=\[\] in ` + f.Dir)
	s.back()

	s.spawn("worker-2", "@ask rm -r build")
	s.See(`held`, `a approve`)
	s.Type("a")
	s.See(`Approve`, `rm -r build`, `y approve`) // y is offered once the whole request has loaded
	s.Type("y")
	s.See(`permission: once`)
	s.back()

	id := s.spawn("worker-1", "@pid "+f.Path("agent.pid")+"\n@hang")
	agent := acptest.Pid(t, f.Path("agent.pid"))
	s.Type("q")
	s.See(`Quit`, id)
	s.Type("y")
	s.Restored()
	if acptest.Alive(agent) {
		t.Error("the agent outlived the dashboard")
	}
	leftNothing(t, f)

	s = open(t, f, nil, up...)
	s.See(`● live`)
	s.Type("6")
	s.See(`History`, `(cancelled|stopped) .*agent.pid.*the fleet q`)
	second := open(t, f, nil, up...)
	second.See(`another .up. is`)
	second.quit()
	s.quit()
}

func TestUpSaysWhenTheAgentWantsALogin(t *testing.T) {
	t.Parallel()
	out := bintest.New(t).Run(nil, append([]string{"up", "--"}, acptest.Command(acptest.NeedsLogin)...)...)
	if out.Code != 1 || !strings.Contains(out.Stderr, "log in") {
		t.Errorf("exit code %d: %s", out.Code, out.Stderr)
	}
}
