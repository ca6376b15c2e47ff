//go:build interop

package e2e

import (
	"os"
	"path/filepath"
	"testing"

	"inflight/internal/testkit/bintest"
)

func TestUpOnTheExampleAgent(t *testing.T) {
	agent := filepath.Join(os.Getenv("INFLIGHT_INTEROP_DIR"), "node_modules/@agentclientprotocol/sdk/dist/examples/agent.js")
	f := bintest.New(t)
	s := open(t, f, nil, "up", "--", "node", agent)
	s.See(`2/2 ready`)

	s.spawn("worker-1", "Update the configuration.")
	s.See(`held`, `a approve`)
	s.Type("a")
	s.See(`Approve`, `y approve`)
	s.Type("y")
	s.See(`✓ done`, `successfully updated`)
	s.back()

	id := s.spawn("worker-2", "Do it again.")
	s.See(`held`)
	s.cancel(id)
	s.See(id + `#2 has stopped`)
	s.quit()
	leftNothing(t, f)
}
