package conformance

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"inflight/internal/testkit"
	"inflight/internal/testkit/bintest"
	"inflight/model/wire"
)

const (
	notRegistered      = -32001
	identityMismatch   = -32002
	policyDenied       = -32003
	noTarget           = -32004
	saturated          = -32005
	duplicate          = -32008
	unsupportedVersion = -32009
	invalidRequest     = -32600
	methodNotFound     = -32601
	invalidParams      = -32602
)

const nested = "[namespaces.test]\nallow_worker_initiation = true\nmax_depth = 3\n"

var runtimes = []bintest.Identity{
	{Name: "planner", Type: "primary"}, {Name: "triage", Type: "primary"},
	{Name: "builder", Type: "worker"}, {Name: "linter", Type: "worker"},
	{Name: "tester", Type: "worker"}, {Name: "packer", Type: "worker"},
	{Name: "small", Type: "worker", Cap: 2}, {Name: "large", Type: "worker", Cap: 2000},
	{Name: "clerk", Type: "primary", Namespace: "vault"}, {Name: "auditor", Type: "worker", Namespace: "vault"},
}

var observers = []bintest.Identity{
	{Name: "wallboard", Type: "observer"}, {Name: "pager", Type: "observer"},
	{Name: "guard", Type: "observer", Namespace: "vault"},
}

// hub is the program under test, started afresh for each test.
type hub struct {
	*bintest.Hub
	t     *testing.T
	fleet *bintest.Fleet
}

func start(t *testing.T, settings string, more ...bintest.Identity) *hub {
	t.Helper()
	fleet := bintest.New(t)
	options := bintest.HubOptions{Command: bintest.GivenHub(t), Identities: slices.Concat(runtimes, more), TOML: settings}
	return &hub{fleet.StartHub(options), t, fleet}
}

func startObserved(t *testing.T, settings string) *hub {
	t.Helper()
	observersPart.require(t)
	return start(t, settings, observers...)
}

// startFile runs the hub on a file that it may refuse. ADDRESS in it becomes a free address.
func startFile(t *testing.T, file string) (process *bintest.Process, address string, serving bool) {
	t.Helper()
	fleet := bintest.New(t)
	address = fleet.ReserveAddress()
	path := fleet.Write("hub.toml", strings.ReplaceAll(file, "ADDRESS", address))
	process = fleet.Start("hub", append(bintest.GivenHub(t), "--config", path)...)
	testkit.Eventually(t, "the hub serves or exits", func() bool {
		serving = bintest.Healthy(address)
		return serving || !process.Running()
	})
	return process, address, serving
}

func agentBlock(key, name, role string) string {
	return fmt.Sprintf("[[agents]]\nkey = %q\nnamespace = \"test\"\nname = %q\ntype = %q\n", key, name, role)
}

func (h *hub) identity(name string) bintest.Identity { return h.Identity(wire.AgentName(name)) }

// part is a part of v1 that early hubs lack.
type part struct {
	name    string
	probe   func(*testing.T) bool
	once    sync.Once
	present bool
}

func (p *part) offered(t *testing.T) bool {
	t.Helper()
	p.once.Do(func() { p.present = os.Getenv(bintest.HubVariable) == "" || p.probe(t) })
	return p.present
}

func (p *part) require(t *testing.T) {
	t.Helper()
	if !p.offered(t) {
		t.Skip("this hub has no " + p.name)
	}
}

var (
	observersPart = &part{name: "observers", probe: func(t *testing.T) bool {
		_, _, serving := startFile(t, "listen = \"ADDRESS\"\n"+agentBlock("k", "wallboard", "observer"))
		return serving
	}}
	rosterPart = &part{name: "cp/list_agents", probe: func(t *testing.T) bool {
		return start(t, "").join("planner").call("cp/list_agents", object{}).code() != methodNotFound
	}}
	shutdownPart = &part{name: "shutdown drain", probe: func(t *testing.T) bool {
		return start(t, "").Stop() == 0
	}}
)

// extended tells inflight's hub from a stock one, for the few deliberate differences.
func (h *hub) extended() bool {
	p := h.join("triage")
	return p.call("rpc.discover", object{}).code() != methodNotFound
}
