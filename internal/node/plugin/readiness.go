package plugin

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"inflight/internal/text"
	"inflight/model/wire"
)

const (
	maxReportBytes   = 256 << 10
	maxReportedNames = 32 // of each kind that one plugin contributed
)

// Readiness returns every location, sorted by name. It never waits for a plugin.
func (m *Manager) Readiness() []wire.Location {
	m.mu.Lock()
	report := make([]wire.Location, 0, len(m.locations))
	for _, name := range slices.Sorted(maps.Keys(m.locations)) {
		report = append(report, m.describeLocked(m.locations[name]))
	}
	m.mu.Unlock()
	for _, errorBytes := range []int{wire.MaxLineBytes, 16} {
		if encoded, _ := wire.Marshal(report); len(encoded) <= maxReportBytes {
			break
		}
		abridge(report, errorBytes)
	}
	return report
}

func (m *Manager) describeLocked(l *location) wire.Location {
	row := wire.Location{Name: l.name, State: m.stateLocked(l), Requested: m.requested, Applied: l.applied(), Plugins: []wire.Plugin{}}
	if l.current != nil {
		row.Profiles = l.current.profileNames()
	}
	for _, s := range m.stepsLocked(l) {
		row.Plugins = append(row.Plugins, s.describe())
	}
	return row
}

// stateLocked says what would happen to work that arrived now.
func (m *Manager) stateLocked(l *location) wire.LocationState {
	switch {
	case l.evicted:
		return wire.LocationEvicted
	case l.failure != nil && l.open:
		return wire.LocationDegraded
	case l.failure != nil:
		return wire.LocationFailed
	case l.serves(m.required):
		return wire.LocationReady
	}
	return wire.LocationActivating
}

// stepsLocked returns the latest activation's plugins, and as pending those that it has yet to take up.
func (m *Manager) stepsLocked(l *location) []*step {
	if l.latest != nil && l.latest.revision == m.requested {
		return l.latest.steps
	}
	steps := pendingSteps(m.specsLocked())
	if l.latest == nil || !slices.ContainsFunc(l.latest.steps, (*step).holdsWork) {
		return steps
	}
	steps = slices.DeleteFunc(steps, func(next *step) bool {
		return slices.ContainsFunc(l.latest.steps, func(s *step) bool { return s.spec.Name == next.spec.Name })
	})
	return slices.Concat(l.latest.steps, steps)
}

func (s *step) holdsWork() bool { return s.running && !s.spec.Optional }

func (s *step) describe() wire.Plugin {
	row := wire.Plugin{
		Name: s.spec.Name, Kind: s.spec.Kind, State: s.state, Optional: s.spec.Optional, DurationMS: s.took.Milliseconds(),
		Contributed: wire.Contributed{
			Profiles: firstNames(s.gave.Profiles), MCPServers: firstNames(s.gave.Servers), Env: firstNames(s.gave.Env),
			Tools: s.gave.tools, Instructions: s.gave.Instructions != "",
		},
	}
	if s.err != nil {
		row.Error = s.err.Error()
	}
	return row
}

func firstNames[M ~map[K]V, K ~string, V any](values M) []K {
	names := slices.Sorted(maps.Keys(values))
	return names[:min(len(names), maxReportedNames)]
}

// abridge keeps the states and the start of each error, so that the report still fits a frame.
func abridge(report []wire.Location, errorBytes int) {
	for i, l := range report {
		report[i].Profiles = l.Profiles[:min(len(l.Profiles), maxReportedNames)]
		for j, p := range l.Plugins {
			l.Plugins[j].Contributed = wire.Contributed{}
			l.Plugins[j].Error = wire.Clip(text.Line(p.Error), errorBytes)
		}
	}
}

// WaitingOn says what work at a location is waiting for, as "2/3: catalog": two of three required
// plugins are ready, and catalog is not. It is empty when nothing would wait.
func (m *Manager) WaitingOn(name wire.LocationName) string {
	m.mu.Lock()
	defer m.mu.Unlock()
	l := m.locations[cmp.Or(name, wire.DefaultLocation)]
	if l == nil || l.serves(m.required) {
		return ""
	}
	var ready, required int
	var holder wire.PluginName
	for _, s := range m.stepsLocked(l) {
		if s.spec.Optional {
			continue
		}
		if required++; s.state == wire.PluginReady {
			ready++
		} else {
			holder = cmp.Or(holder, s.spec.Name)
		}
	}
	return fmt.Sprintf("%d/%d: %s", ready, required, cmp.Or(holder, "settling"))
}
