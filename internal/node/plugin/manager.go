// Package plugin sets up a worker's locations, and holds work until they are ready.
//
// It promises:
//
//  1. A generation is published whole or not at all, and a [Lease] keeps one from start to end.
//  2. A fresh location holds work until an activation of the latest revision has succeeded and
//     100 ms have passed with no further change.
//  3. Work that captured [Manager.Required] after Add, Remove or Reload returned never gets an older
//     generation. Those three do not wait.
//  4. [Manager.SetFile] applies in the background, holding no work. Changes made during one activation cause one more.
//  5. Only an idle, ready location is evicted, and run-time plugins outlive that.
//  6. A missing profile is an error, never a fallback.
//  7. A failure fails the work that waits for it at once, keeps the last good generation, and is
//     retried with backoff. An optional plugin holds nothing.
//  8. A waiter that leaves ends only its own wait.
//  9. Observing never waits for a plugin, and errors keep their cause.
package plugin

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/jonboulle/clockwork"

	"inflight/internal/config"
	"inflight/internal/text"
	"inflight/internal/wake"
	"inflight/model/wire"
)

// Options configure a [Manager].
type Options struct {
	Config config.Runtime // its agent, locations, plugins and idle time
	Env    []string       // the agent's whole environment before plugins add to it; plugins get it too
	Clock  clockwork.Clock
	Log    *slog.Logger
	// OnChange is called, with no lock held and from any goroutine, when [Manager.Readiness] or
	// [Manager.WaitingOn] may have changed. It must not block, and may be called before New returns.
	OnChange func()
}

// Manager owns a worker's locations and its run-time plugins. It is safe for concurrent use.
type Manager struct {
	clock    clockwork.Clock
	log      *slog.Logger
	onChange func()
	run      runner
	running  sync.WaitGroup

	mu        sync.Mutex
	file      settings
	idle      time.Duration
	added     []wire.PluginSpec
	requested wire.Revision
	required  wire.Revision
	locations map[wire.LocationName]*location
	closed    bool
}

// settings are the parts of a worker's file that every generation is made from.
type settings struct {
	agent config.Agent
	env   []string
	specs []wire.PluginSpec
}

// New starts to activate every location, and returns without waiting.
func New(options Options) *Manager { return newManager(options, runPlugin) }

func newManager(options Options, run runner) *Manager {
	m := &Manager{
		clock: cmp.Or(options.Clock, clockwork.NewRealClock()), log: cmp.Or(options.Log, slog.New(slog.DiscardHandler)),
		onChange: options.OnChange, run: run, locations: map[wire.LocationName]*location{},
	}
	if m.onChange == nil {
		m.onChange = func() {}
	}
	m.SetFile(options.Config, options.Env)
	return m
}

// update changes what observers see.
func (m *Manager) update(change func()) {
	defer m.onChange()
	m.mu.Lock()
	defer m.mu.Unlock()
	change()
}

// SetFile applies an edit of the worker's file in the background. One that changes nothing that a
// generation is made from runs no plugin.
func (m *Manager) SetFile(file config.Runtime, env []string) {
	next, dirs := settings{file.Agent, env, file.Plugins}, file.Dirs()
	m.update(func() {
		if m.closed {
			return
		}
		changed := m.requested == 0 || !reflect.DeepEqual(next, m.file)
		m.file, m.idle = next, file.Pool.LocationIdleSecs.Duration()
		for name, l := range m.locations {
			if dir, listed := dirs[name]; !listed {
				m.dropLocked(l, unknownLocation(name, slices.Sorted(maps.Keys(dirs))))
			} else if dir != l.dir {
				l.dir, changed = dir, true
			}
			l.wake.Notify()
		}
		if changed {
			m.reviseLocked()
		}
		for name, dir := range dirs {
			if m.locations[name] == nil {
				m.startLocked(name, dir)
			}
		}
	})
}

// Add registers a plugin for as long as the process lives, in place of any other of that name.
// It returns the revision that later work requires.
func (m *Manager) Add(spec wire.PluginSpec) (wire.Revision, error) {
	if err := config.CheckPlugin(spec); err != nil {
		return 0, err
	}
	spec.Args = slices.Clone(spec.Args)
	return m.require(func() error {
		added := withSpec(m.added, spec)
		if len(added) > config.MaxPlugins {
			return fmt.Errorf("this worker already has the most run-time plugins, %d; remove one first", config.MaxPlugins)
		}
		m.added = added
		return nil
	})
}

// Remove forgets a run-time plugin, which then runs no further. It returns the revision that later work requires.
func (m *Manager) Remove(name wire.PluginName) (wire.Revision, error) {
	return m.require(func() error {
		i := indexOf(m.added, name)
		switch {
		case i < 0 && indexOf(m.file.specs, name) >= 0:
			return fmt.Errorf("plugin %q comes from the worker's file; remove it there", name)
		case i < 0:
			names := text.ListFunc(m.added, ", ", func(spec wire.PluginSpec) string { return string(spec.Name) })
			return fmt.Errorf("there is no plugin %.64q; the run-time plugins are: %s", name, cmp.Or(names, "none"))
		}
		m.added = slices.Delete(slices.Clone(m.added), i, i+1)
		for _, l := range m.locations {
			if l.latest != nil {
				l.latest.abandon(name)
			}
		}
		return nil
	})
}

// Reload runs every plugin again. It returns the revision that later work requires.
func (m *Manager) Reload() (wire.Revision, error) { return m.require(func() error { return nil }) }

// require makes a change that later work must wait for.
func (m *Manager) require(change func() error) (revision wire.Revision, err error) {
	m.update(func() {
		if m.closed {
			err = ErrClosed
		} else if err = change(); err == nil {
			m.reviseLocked()
			m.required, revision = m.requested, m.requested
		}
	})
	return revision, err
}

// Required returns the oldest revision that work received now may run on.
func (m *Manager) Required() wire.Revision {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.required
}

// Close fails all waiting work, and returns once every plugin has stopped. Leases stay valid.
func (m *Manager) Close() {
	m.mu.Lock()
	m.closed = true
	for _, l := range m.locations {
		m.dropLocked(l, ErrClosed)
	}
	m.mu.Unlock()
	m.running.Wait()
}

func (m *Manager) reviseLocked() {
	m.requested++
	for _, l := range m.locations {
		l.failure, l.failures = nil, 0 // a new revision deserves a try at once
		l.wake.Notify()
	}
}

func (m *Manager) startLocked(name wire.LocationName, dir string) {
	ctx, stop := context.WithCancel(context.Background())
	l := &location{name: name, dir: dir, stop: stop, wake: wake.NewSignal(), optionalRuns: map[wire.PluginName]chan struct{}{}}
	m.locations[name] = l
	m.running.Go(func() { m.tend(ctx, l) })
}

func (m *Manager) dropLocked(l *location, why error) {
	delete(m.locations, l.name)
	l.stop()
	l.failWaitersLocked(m.requested, why)
}

// specsLocked returns the plugins in the order that they run: the file's, then those added since.
func (m *Manager) specsLocked() []wire.PluginSpec {
	specs := m.file.specs
	for _, spec := range m.added {
		specs = withSpec(specs, spec)
	}
	return specs
}

func withSpec(specs []wire.PluginSpec, spec wire.PluginSpec) []wire.PluginSpec {
	specs = slices.Clone(specs)
	if i := indexOf(specs, spec.Name); i >= 0 {
		specs[i] = spec
		return specs
	}
	return append(specs, spec)
}

func indexOf(specs []wire.PluginSpec, name wire.PluginName) int {
	return slices.IndexFunc(specs, func(spec wire.PluginSpec) bool { return spec.Name == name })
}
