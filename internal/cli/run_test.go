package cli

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"inflight/internal/testkit"
	"inflight/internal/testkit/bintest"
	"inflight/internal/testkit/sockettest"
	"inflight/internal/transport/socket"
	"inflight/model/wire"
)

func TestARuntimeOutlivesTheReaderOfItsLog(t *testing.T) {
	h := startHubProcess(t, "")
	file, path := filepath.Join(t.TempDir(), "config.toml"), sockettest.Path(t)
	settings := fmt.Sprintf("[control_plane]\nurl = %q\nauth_key = %q\nnamespace = %q\nname = 'planner'\ntype = 'primary'\n",
		h.URL(), h.Identity("planner").Key, bintest.Namespace)
	reader, log, err := os.Pipe()
	if err != nil || reader.Close() != nil || os.WriteFile(file, []byte(settings), 0o600) != nil {
		t.Fatal("cannot prepare the runtime")
	}
	defer log.Close()
	run := exec.CommandContext(t.Context(), "inflight", "run", "-c", file, "--socket", path)
	run.Stderr = log
	testkit.Must(t, run.Start())
	testkit.Eventually(t, "the runtime to answer", func() bool {
		_, err := socket.Call[wire.AgentsReply](t.Context(), path, wire.ListAgentsOp{})
		return err == nil
	})
	_ = run.Process.Signal(syscall.SIGTERM)
	testkit.Must(t, run.Wait())
}
