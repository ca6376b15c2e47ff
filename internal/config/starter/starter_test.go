package starter

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"inflight/internal/config"
	"inflight/internal/secret"
	"inflight/internal/testkit"
	"inflight/model/wire"
)

func load[T any](t *testing.T, loader config.Loader[T], dir, name string) T {
	t.Helper()
	value, warnings, err := loader(filepath.Join(dir, name))
	if err != nil || len(warnings) > 0 {
		t.Fatalf("%s: %v, warnings %v", name, err, warnings)
	}
	return value
}

func grants(hub config.Hub, key secret.Key, ns wire.Namespace, name wire.AgentName, role wire.AgentType) bool {
	return slices.ContainsFunc(hub.Agents, func(a config.Identity) bool {
		return a.Key == key && a.Namespace == ns && a.Name == name && a.Type == role
	})
}

func TestAFleetsFilesBelongTogether(t *testing.T) {
	t.Setenv("HOME", "/home/someone")
	for _, sub := range []string{`a "b" ${c}`, strings.Repeat("deep/", 30)} {
		dir, agent := filepath.Join(t.TempDir(), sub), []string{"sh", "-c", "echo \"${HOME}\" \\ \n é"}
		err := Fleet(Options{Dir: dir, Namespace: "a.b c", Name: "me", Listen: "[::1]:7", Agent: agent})
		testkit.Must(t, err)
		hub := load(t, config.LoadHub, dir, HubFile)
		worker, primary := load(t, config.LoadRuntime, dir, WorkerFile), load(t, config.LoadRuntime, dir, PrimaryFile)
		_, context, err := load(t, config.LoadDashboard, dir, DashboardFile).Context("")
		testkit.Must(t, err)
		key, err := config.ReadKey(context.KeyFile)
		testkit.Must(t, err)
		for _, c := range []config.ControlPlane{worker.ControlPlane, primary.ControlPlane} {
			if !grants(hub, c.AuthKey, c.Namespace, c.Name, c.Type) || c.URL != "ws://"+hub.Listen+"/cp" {
				t.Errorf("the hub would not take %+v", c)
			}
		}
		if !grants(hub, key, context.Namespace, context.Name, wire.Observer) || context.URL != primary.ControlPlane.URL {
			t.Errorf("the hub would not take %+v", context)
		}
		if socket := primary.Socket.Path; context.Socket != socket || worker.Socket.Path == socket || len(socket) > portableSocketBytes {
			t.Errorf("sockets: context %q, primary %q, worker %q", context.Socket, primary.Socket.Path, worker.Socket.Path)
		}
		if got := append([]string{worker.Agent.Command}, worker.Agent.Args...); !slices.Equal(got, agent) {
			t.Errorf("agent %q", got)
		}
		_, err = os.Stat(worker.Agent.WorkingDir)
		testkit.Must(t, err)
	}
}

func TestCommentedExamplesLoad(t *testing.T) {
	dir := t.TempDir()
	err := Fleet(Options{Dir: dir, Namespace: "lab", Name: "me", Listen: "127.0.0.1:7", Agent: []string{"agent"}})
	testkit.Must(t, err)
	example := regexp.MustCompile(`(?m)^# (\w+ = |\[)`)
	for _, name := range []string{HubFile, WorkerFile, DashboardFile} {
		content, err := os.ReadFile(filepath.Join(dir, name))
		testkit.Must(t, err)
		testkit.Must(t, os.WriteFile(filepath.Join(dir, name), example.ReplaceAll(content, []byte("$1")), 0o600))
	}
	hub, worker := load(t, config.LoadHub, dir, HubFile), load(t, config.LoadRuntime, dir, WorkerFile)
	if hub.MetricsListen == "" || len(worker.Plugins) != 1 || !load(t, config.LoadDashboard, dir, DashboardFile).Bell {
		t.Error("the examples had no effect")
	}
}

func TestAnObserversEntryFitsItsContext(t *testing.T) {
	dir := t.TempDir()
	entry, err := Observer(Options{Dir: dir, Namespace: "prod", Name: "me", URL: "hub.test:9800", AllowInsecure: true})
	testkit.Must(t, err)
	testkit.Must(t, os.WriteFile(filepath.Join(dir, HubFile), []byte(entry), 0o600))
	context := load(t, config.LoadDashboard, dir, DashboardFile).Contexts["prod"]
	key, err := config.ReadKey(context.KeyFile)
	testkit.Must(t, err)
	if !grants(load(t, config.LoadHub, dir, HubFile), key, "prod", "me", wire.Observer) || !context.AllowInsecureTransport {
		t.Errorf("context %+v", context)
	}
}

func TestAFailedWriteLeavesNoFile(t *testing.T) {
	dir := t.TempDir()
	if err := writeAllThen(dir, []file{{"a", "1"}, {"missing/b", "2"}}, func() error { return nil }); err == nil {
		t.Fatal("no error")
	}
	if left, _ := os.ReadDir(dir); len(left) > 0 {
		t.Errorf("left %v", left)
	}
}
