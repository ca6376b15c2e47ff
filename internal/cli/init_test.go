package cli

import (
	"net"

	"github.com/rogpeppe/go-internal/testscript"

	"inflight/internal/testkit/acptest"
)

func init() { scriptCommands["initsetup"] = initSetup }

// initsetup sets $LISTEN to a free loopback address, and $AGENT and $AGENT_ARG to the agent of package acptest.
func initSetup(ts *testscript.TestScript, _ bool, _ []string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	ts.Check(err)
	ts.Setenv("LISTEN", listener.Addr().String())
	ts.Check(listener.Close())
	agent := acptest.Command()
	ts.Setenv("AGENT", agent[0])
	ts.Setenv("AGENT_ARG", agent[1])
}
