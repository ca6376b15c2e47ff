package cli

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"inflight/internal/secret"
	"inflight/internal/testkit"
	"inflight/internal/testkit/bintest"
	"inflight/internal/transport/hubclient"
	"inflight/model/wire"
)

func TestAHubServesWhileItsStderrIsFullAndSumsUpRefusals(t *testing.T) {
	t.Parallel()
	address := bintest.ReserveAddress(t)
	file := bintest.New(t).Write("hub.toml", fmt.Sprintf("listen = %q\n[[agents]]\nkey = 'right'\nnamespace = 'lab'\nname = 'desk'\ntype = 'primary'\n", address))
	logged, stderr, err := os.Pipe()
	testkit.Must(t, err)
	defer logged.Close()
	filled := make(chan struct{})
	go func() { // a writer that is always waiting keeps the pipe full
		defer close(filled)
		_, _ = stderr.WriteString(strings.Repeat("filler\n", 200_000))
	}()
	hub := exec.CommandContext(t.Context(), "inflight", "hub", "-c", file)
	hub.Stderr = stderr
	testkit.Must(t, hub.Start())

	dial := func(key secret.Key) error {
		session, err := hubclient.Dial(t.Context(), hubclient.Options{
			Endpoint: hubclient.Endpoint{URL: "ws://" + address + "/cp", Key: key},
			Register: wire.Register{Namespace: "lab", Name: "desk", Type: wire.Primary, InstanceID: "1"},
		})
		if err == nil {
			session.Close()
		}
		return err
	}
	testkit.Eventually(t, "the hub admits the right key", func() bool { return dial("right") == nil })
	for range 200 {
		if dial("mistyped") == nil {
			t.Fatal("a wrong key was admitted")
		}
	}
	testkit.Must(t, dial("right"))

	rest := make(chan []byte)
	go func() { all, _ := io.ReadAll(logged); rest <- all }()
	<-filled
	testkit.Must(t, stderr.Close(), hub.Process.Signal(syscall.SIGTERM), hub.Wait())
	lines := strings.ReplaceAll(string(<-rest), "filler\n", "")
	if refusals := strings.Count(lines, "refused a connection"); refusals > 22 || !strings.Contains(lines, " times=") {
		t.Errorf("%d lines of refusals:\n%s", refusals, lines)
	}
}
