package conformance

import (
	"strings"
	"testing"

	"inflight/internal/testkit"
	"inflight/internal/testkit/bintest"
	"inflight/internal/testkit/peertest"
)

const listen = "listen = \"ADDRESS\"\n"

var builderBlock = agentBlock("k", "builder", "worker")

func refusesToStart(t *testing.T, files map[string]string) {
	for name, file := range files {
		t.Run(name, func(t *testing.T) {
			process, _, serving := startFile(t, listen+file)
			if serving || process.Wait() != 1 || process.Log() == "" {
				t.Fatalf("want exit code 1 and a message; serving: %v", serving)
			}
		})
	}
}

func TestInvalidFilesAreRefused(t *testing.T) {
	files := map[string]string{
		"blank key":      agentBlock(" ", "builder", "worker"),
		"shared key":     builderBlock + agentBlock("k", "linter", "worker"),
		"shared name":    builderBlock + agentBlock("k2", "builder", "primary"),
		"unknown type":   agentBlock("k", "builder", "robot"),
		"no name":        strings.Replace(builderBlock, "name = \"builder\"\n", "", 1),
		"unset variable": agentBlock("${NOT_SET}", "builder", "worker"),
	}
	for _, line := range []string{
		"not toml", "lease_expiry_secs = 15", "register_timeout_secs = 0", "write_timeout_secs = 0",
		"max_outbound_queue_bytes = 1048576", "max_connections_per_identity = 0", "max_inflight_delegations = 0",
		"default_max_delegated_sessions_cap = 0", "max_deadline_secs = -1", `max_prompt_bytes = "many"`,
	} {
		files[line] = line + "\n" + builderBlock
	}
	refusesToStart(t, files)
}

func TestInvalidLaterKeysAreRefused(t *testing.T) {
	observersPart.require(t)
	shutdownPart.require(t)
	files := map[string]string{}
	for _, line := range []string{
		"max_event_excerpt_bytes = 0", "max_event_excerpt_bytes = 65537", "max_observers_per_namespace = 0", "shutdown_drain_secs = 0",
	} {
		files[line] = line + "\n" + builderBlock
	}
	refusesToStart(t, files)
}

func TestListeningOffLoopbackNeedsConsent(t *testing.T) {
	// An address reserved for documentation, so a hub that skips the check still binds nothing.
	process, _, _ := startFile(t, "listen = \"192.0.2.1:9800\"\n"+builderBlock)
	if !strings.Contains(process.Log(), "allow_insecure_bind") {
		t.Fatal("the refusal does not name allow_insecure_bind")
	}
}

func TestLenientFilesAreAccepted(t *testing.T) {
	for name, c := range map[string]struct{ file, key string }{
		"no agents":         {"", ""},
		"unknown keys":      {"colour = 1\n" + builderBlock + "shape = 2\n[extras]\nx = 3\n", "k"},
		"a variable":        {agentBlock("key-${USER}", "builder", "worker"), "key-tester"},
		"a bare dollar":     {agentBlock("$USER", "builder", "worker"), "$USER"},
		"an unclosed brace": {agentBlock("${USER", "builder", "worker"), "${USER"},
		"any name":          {agentBlock("k", "a/b 審", "worker"), "k"},
	} {
		t.Run(name, func(t *testing.T) {
			_, address, serving := startFile(t, listen+c.file)
			if !serving {
				t.Fatal("the hub refused the file")
			}
			if conn, status, _ := upgrade(t, address, peertest.Bearer(c.key)); (conn != nil) != (c.key != "") {
				t.Fatalf("key %q: status %d", c.key, status)
			}
		})
	}
}

func TestDefaultFileIsCPToml(t *testing.T) {
	fleet := bintest.New(t)
	address := fleet.ReserveAddress()
	fleet.Write("cp.toml", strings.Replace(listen, "ADDRESS", address, 1)+builderBlock)
	process := fleet.Start("hub", bintest.GivenHub(t)...)
	testkit.Eventually(t, "the hub serves or exits", func() bool { return bintest.Healthy(address) || !process.Running() })
	if !process.Running() {
		t.Fatal("the hub exited")
	}
}
