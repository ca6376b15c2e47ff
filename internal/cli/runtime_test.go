package cli

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strconv"

	"github.com/rogpeppe/go-internal/testscript"
	"golang.org/x/sys/unix"

	"inflight/internal/config"
	"inflight/internal/hub"
	"inflight/internal/secret"
	"inflight/internal/testkit/acptest"
	"inflight/model/wire"
)

func init() {
	scriptCommands["labhub"] = labHub
	scriptCommands["sendsignal"] = sendSignal
}

const (
	labRuntime = `[control_plane]
url = %q
auth_key = "key-of-%[2]s"
namespace = "lab"
name = %[2]q
type = %q
`
	labWorker = `labels = { lang = "go", zone = "north" }

[socket]
path = "~/.openab/run/heron.sock"

[agent]
command = %q
args = [%q]
working_dir = %q
`
)

// labhub starts a hub, sets $HUB to its URL, and writes two runtime files for it: primary.toml, for
// lab/desk on the default socket, and worker.toml, for lab/heron on $HERON. The worker runs the agent
// of package acptest, and its file ends within [agent]. A script's own file of either name is appended.
// The hub also knows the observer watch and the operator oncall, and calls work stuck after a second.
// Each key is key-of-NAME.
func labHub(ts *testscript.TestScript, _ bool, _ []string) {
	settings := config.DefaultHub()
	settings.Listen, settings.StuckAfterSecs = "127.0.0.1:0", 1
	settings.Agents = []config.Identity{
		{Key: "key-of-watch", Namespace: "lab", Name: "watch", Type: wire.Observer},
		{Key: "key-of-oncall", Namespace: "lab", Name: "oncall", Type: wire.Primary, Operator: true},
	}
	roles := map[wire.AgentName]wire.AgentType{"desk": wire.Primary, "heron": wire.Worker}
	for name, role := range roles {
		settings.Agents = append(settings.Agents, config.Identity{Key: "key-of-" + secret.Key(name), Namespace: "lab", Name: name, Type: role})
	}
	running, err := hub.Start(hub.Options{Config: settings})
	ts.Check(err)
	ts.Defer(func() {
		now, cancel := context.WithCancel(context.Background())
		cancel()
		_ = running.Shutdown(now)
	})
	ts.Setenv("HUB", running.URL())
	ts.Setenv("HERON", ts.Getenv("HOME")+"/.openab/run/heron.sock")
	for name, role := range roles {
		content := fmt.Sprintf(labRuntime, running.URL(), name, role)
		if agent := acptest.Command(); role == wire.Worker {
			content += fmt.Sprintf(labWorker, agent[0], agent[1], ts.Getenv("WORK"))
		}
		file := ts.MkAbs(string(role) + ".toml")
		own, _ := os.ReadFile(file)
		ts.Check(os.WriteFile(file, append([]byte(content), own...), 0o600))
	}
}

// sendsignal NAME ARG signals the background command that has ARG among its arguments.
func sendSignal(ts *testscript.TestScript, neg bool, args []string) {
	if neg || len(args) != 2 {
		ts.Fatalf("usage: sendsignal NAME ARG")
	}
	for _, command := range ts.BackgroundCmds() {
		if slices.Contains(command.Args, args[1]) {
			ts.Check(command.Process.Signal(unix.SignalNum("SIG" + args[0])))
			return
		}
	}
	ts.Fatalf("no background command has the argument %s", strconv.Quote(args[1]))
}
