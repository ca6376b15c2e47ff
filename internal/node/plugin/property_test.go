package plugin

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"inflight/internal/config"
	_ "inflight/internal/testkit/seedtest"
	"inflight/model/wire"
)

// world keeps, apart from the manager, what each revision should hold and what each delegation is owed.
type world struct {
	*rig
	file, added []wire.PluginSpec
	versions    int
	lists       []string // by revision
	changedAt   time.Time
	required    wire.Revision
	fresh       map[wire.LocationName]bool // closed, with no sign since of its barrier having opened
	works       []*owed
}

type owed struct {
	*work
	location wire.LocationName
	required wire.Revision
	first    *string // what it got when it was admitted
}

func TestRandomSequencesKeepLines1To3(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rapid.SyncTest(t, func(t *rapid.T) {
			w := &world{lists: []string{"", ""}, changedAt: time.Now(), fresh: map[wire.LocationName]bool{"api": true, "default": true}}
			w.rig = newRig(t, w.config())
			defer w.Close()
			t.Repeat(map[string]func(*rapid.T){
				"add": w.add, "remove": w.remove, "edit": w.edit, "delegate": w.delegate, "leave": w.leave,
				"reload": func(*rapid.T) { w.settle(w.Reload()); w.revised(true) },
				"finish": w.finish, "finish all": w.finishAll, "wait": w.wait, "evict": w.evict,
				"": w.check,
			})
		})
	})
}

func (w *world) config() config.Runtime {
	file := fileWith(w.file...)
	file.Locations = map[wire.LocationName]config.Location{"api": {Dir: "/api"}}
	return file
}

// version returns a plugin whose contribution differs from every earlier one.
func (w *world) version(name string) wire.PluginSpec {
	w.versions++
	return wire.PluginSpec{Name: wire.PluginName(name), Command: fmt.Sprint(name, w.versions)}
}

func (w *world) revised(required bool) {
	var commands []string
	for _, s := range slices.Concat(w.file, w.added) {
		commands = append(commands, s.Command)
	}
	w.lists, w.changedAt = append(w.lists, strings.Join(commands, " ")), time.Now()
	if required {
		w.required = wire.Revision(len(w.lists) - 1)
	}
}

func (w *world) add(t *rapid.T) {
	if len(w.added) == 3 {
		t.Skip()
	}
	s := w.version(fmt.Sprint("r", w.versions, "v"))
	w.added = append(w.added, s)
	w.settle(w.Add(s))
	w.revised(true)
}

func (w *world) remove(t *rapid.T) {
	i := pick(t, w.added)
	w.settle(w.Remove(w.added[i].Name))
	w.added = slices.Delete(w.added, i, i+1)
	w.revised(true)
}

func (w *world) edit(t *rapid.T) {
	w.file = []wire.PluginSpec{w.version("a"), w.version("b")}[:rapid.IntRange(1, 2).Draw(t, "plugins")]
	w.SetFile(w.config(), nil)
	w.revised(false)
}

func (w *world) delegate(t *rapid.T) {
	location := rapid.SampledFrom([]wire.LocationName{"api", "default"}).Draw(t, "location")
	w.works = append(w.works, &owed{work: w.delegateTo(location), location: location, required: w.required})
}

func (w *world) leave(t *rapid.T) {
	i := pick(t, w.works)
	w.works[i].end()
	w.works = slices.Delete(w.works, i, i+1)
}

func (o *owed) end() {
	if o.cancel(); !o.waiting() && o.lease != nil {
		o.lease.Release()
	}
}

func (w *world) finish(t *rapid.T) {
	gates := w.atGates()
	if command := gates[pick(t, gates)].spec.Command; rapid.Bool().Draw(t, "fails") {
		w.fail(command)
	} else {
		w.pass(command)
	}
}

func (w *world) finishAll(t *rapid.T) {
	for gates := w.atGates(); len(gates) > 0; gates = w.atGates() {
		w.pass(gates[0].spec.Command)
		w.check(t)
	}
}

func (w *world) wait(t *rapid.T) {
	w.after(rapid.SampledFrom([]time.Duration{quietPeriod - 1, quietPeriod, firstBackoff}).Draw(t, "time"))
}

func (w *world) evict(t *rapid.T) {
	w.finishAll(t)
	w.after(quietPeriod)
	w.check(t)
	if rapid.Bool().Draw(t, "idle") {
		for _, o := range w.works {
			o.end()
		}
		w.works = nil
	}
	w.after(idleTime)
}

func pick[T any](t *rapid.T, from []T) int {
	if len(from) == 0 {
		t.Skip()
	}
	return rapid.IntRange(0, len(from)-1).Draw(t, "which")
}

func (w *world) check(t *rapid.T) {
	latest, settled := wire.Revision(len(w.lists)-1), time.Since(w.changedAt) >= quietPeriod
	for _, o := range w.works {
		if o.waiting() || o.err != nil {
			continue
		}
		got, revision := o.got(), o.lease.Revision
		switch {
		case got != w.lists[revision], o.first != nil && got != *o.first:
			t.Fatalf("line 1: revision %d is %q, and the work has %q", revision, w.lists[revision], got)
		case o.first == nil && w.fresh[o.location] && (revision != latest || !settled):
			t.Fatalf("line 2: admitted on %d of %d, %v after the last change", revision, latest, time.Since(w.changedAt))
		case revision < o.required:
			t.Fatalf("line 3: admitted on %d, and requires %d", revision, o.required)
		}
		o.first = &got
	}
	for _, l := range w.Readiness() {
		inUse := slices.ContainsFunc(w.works, func(o *owed) bool { return o.location == l.Name && (o.waiting() || o.err == nil) })
		switch {
		case l.State == wire.LocationEvicted && inUse:
			t.Fatalf("%s was evicted in use", l.Name)
		case l.State == wire.LocationEvicted:
			w.fresh[l.Name] = true
		case l.State == wire.LocationReady && w.fresh[l.Name] && (l.Applied != latest || !settled):
			t.Fatalf("line 2: %s opened early: %s", l.Name, w.state())
		case l.State == wire.LocationReady:
			w.fresh[l.Name] = false
		}
	}
}
