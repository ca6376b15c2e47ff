package cli

import (
	"github.com/rogpeppe/go-internal/testscript"

	"inflight/internal/testkit/acptest"
)

func init() { scriptCommands["initsetup"] = initSetup }

// initsetup sets $AGENT and $AGENT_ARG to the agent of package acptest.
func initSetup(ts *testscript.TestScript, _ bool, _ []string) {
	agent := acptest.Command()
	ts.Setenv("AGENT", agent[0])
	ts.Setenv("AGENT_ARG", agent[1])
}
