package proc

import (
	"testing"
	"time"

	"inflight/model/wire"
)

func TestTreeIsBusyWhenACommandDoesAnythingOrTheAgentComputes(t *testing.T) {
	const agent, command, next = 1, 2, 3
	before := map[int]work{agent: {}, command: {}}
	for name, c := range map[string]struct {
		after map[int]work
		want  wire.ProcessState
	}{
		"nothing":            {before, wire.ProcessesIdle},
		"the agent's timers": {map[int]work{agent: {cpu: 20 * time.Millisecond, ioBytes: 64}, command: {}}, wire.ProcessesIdle},
		"the agent computes": {map[int]work{agent: {cpu: 500 * time.Millisecond}, command: {}}, wire.ProcessesBusy},
		"a command prints":   {map[int]work{agent: {}, command: {ioBytes: 2}}, wire.ProcessesBusy},
		"another command":    {map[int]work{agent: {}, next: {}}, wire.ProcessesBusy},
		"no reading":         {nil, ""},
	} {
		if got := compare(map[int]work{agent: {}}, before, c.after, time.Second); got != c.want {
			t.Errorf("%s: %q", name, got)
		}
	}
}
