package plugin

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"inflight/internal/config"
	"inflight/internal/testkit"
	"inflight/model/wire"
)

func TestMain(m *testing.M) {
	serveIfAsked()
	goleak.VerifyTestMain(m)
}

const idleTime = time.Hour

func wantError(t testkit.T, err error, kind wire.ErrorKind, words ...string) {
	t.Helper()
	typed, ok := errors.AsType[*Error](err)
	if !ok || typed.Kind != kind || !strings.HasPrefix(err.Error(), string(kind)+": ") ||
		slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(err.Error(), word) }) {
		t.Fatalf("got %v, want %s with %q", err, kind, words)
	}
}

func fileWith(specs ...wire.PluginSpec) config.Runtime {
	return config.Runtime{
		Agent:   config.Agent{Command: "agent", Args: []string{"acp"}, WorkingDir: "/home", Permissions: config.Allow},
		Pool:    config.Pool{LocationIdleSecs: config.Seconds(idleTime.Seconds())},
		Plugins: specs,
	}
}

// spec names a gated plugin. Unless told otherwise, it gives its command as its instructions.
func spec(name string) wire.PluginSpec {
	return wire.PluginSpec{Name: wire.PluginName(name), Command: name}
}

func optional(name string) wire.PluginSpec {
	s := spec(name)
	s.Optional = true
	return s
}

// rig is a manager, in virtual time, whose plugins run until the test opens their gates.
type rig struct {
	*Manager
	t testkit.T

	started, changes atomic.Int32

	mu    sync.Mutex
	gates []*gate
}

type gate struct {
	job
	open chan func() (contribution, error)
}

func gated(t *testing.T, file config.Runtime, test func(t *testing.T, r *rig)) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, file)
		defer r.Close()
		test(t, r)
	})
}

func newRig(t testkit.T, file config.Runtime) *rig {
	r := &rig{t: t}
	r.Manager = newManager(Options{Config: file, OnChange: func() { r.changes.Add(1) }}, r.hold)
	synctest.Wait()
	return r
}

func (r *rig) locked(do func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	do()
}

func (r *rig) hold(ctx context.Context, job job) (contribution, error) {
	g := &gate{job, make(chan func() (contribution, error))}
	r.started.Add(1)
	r.locked(func() { r.gates = append(r.gates, g) })
	defer r.locked(func() { r.gates = slices.DeleteFunc(r.gates, func(other *gate) bool { return other == g }) })
	select {
	case outcome := <-g.open:
		return outcome()
	case <-ctx.Done():
		return contribution{}, context.Cause(ctx)
	}
}

// atGates returns the plugins that are running, in a fixed order.
func (r *rig) atGates() (gates []*gate) {
	synctest.Wait()
	r.locked(func() { gates = slices.Clone(r.gates) })
	slices.SortFunc(gates, func(a, b *gate) int { return strings.Compare(a.dir+a.spec.Command, b.dir+b.spec.Command) })
	return gates
}

func (r *rig) end(command string, outcome func() (contribution, error)) {
	r.t.Helper()
	gates := r.atGates()
	i := slices.IndexFunc(gates, func(g *gate) bool { return g.spec.Command == command })
	if i < 0 {
		r.t.Fatalf("%s is not running: %s", command, r.state())
	}
	gates[i].open <- outcome
	synctest.Wait()
}

func (r *rig) pass(commands ...string) {
	r.t.Helper()
	for _, command := range commands {
		r.print(command, fmt.Sprintf(`{"instructions": %q}`, command))
	}
}

func (r *rig) print(command, output string) {
	r.t.Helper()
	r.end(command, func() (contribution, error) { return parseOutput([]byte(output)) })
}

var errBoom = errors.New("boom")

func (r *rig) fail(command string) {
	r.t.Helper()
	r.end(command, func() (contribution, error) { return contribution{}, errBoom })
}

func (r *rig) after(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func (r *rig) boot(commands ...string) {
	r.t.Helper()
	r.pass(commands...)
	r.after(quietPeriod)
}

func (r *rig) settle(_ wire.Revision, err error) {
	r.t.Helper()
	testkit.Must(r.t, err)
	synctest.Wait()
}

// state returns the readiness as "state applied/requested plugin=state ...", with | between locations.
func (r *rig) state() string {
	synctest.Wait()
	var rows []string
	for _, l := range r.Readiness() {
		words := []string{fmt.Sprintf("%s %d/%d", l.State, l.Applied, l.Requested)}
		for _, p := range l.Plugins {
			words = append(words, fmt.Sprintf("%s=%s", p.Name, p.State))
		}
		rows = append(rows, strings.Join(words, " "))
	}
	return strings.Join(rows, " | ")
}

// work is a delegation as a worker would bring it.
type work struct {
	t      testkit.T
	cancel context.CancelFunc
	done   chan struct{}
	lease  *Lease
	err    error
}

func (r *rig) delegate() *work { return r.delegateTo("") }

func (r *rig) delegateTo(location wire.LocationName) *work {
	ctx, cancel := context.WithCancel(context.Background())
	w, required := &work{t: r.t, cancel: cancel, done: make(chan struct{})}, r.Required()
	go func() {
		defer close(w.done)
		w.lease, w.err = r.Acquire(ctx, location, required)
	}()
	synctest.Wait()
	return w
}

func (w *work) waiting() bool {
	synctest.Wait()
	select {
	case <-w.done:
		return false
	default:
		return true
	}
}

func (w *work) launch(profile wire.ProfileName) Launch {
	w.t.Helper()
	if w.waiting() || w.err != nil {
		w.t.Fatalf("the work was not admitted: %v", w.err)
	}
	launch, err := w.lease.Resolve(profile)
	testkit.Must(w.t, err)
	return launch
}

// got returns the plugins that the work's generation was made from.
func (w *work) got() string {
	w.t.Helper()
	return strings.Join(strings.Fields(w.launch("").Instructions), " ")
}
