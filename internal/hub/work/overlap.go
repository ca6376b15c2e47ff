package work

import (
	"cmp"
	"hash/maphash"
	"path"
	"slices"
	"strings"

	"inflight/model/wire"
)

// maxEditedFiles bounds the files that are remembered for one attempt. Later ones are still checked against the others'.
const maxEditedFiles = 1000

// fileKey is a hash of a machine and a path on it.
type fileKey uint64

var fileSeed = maphash.MakeSeed()

// edits says which files live work has changed. It is not stored: workers' reports rebuild it.
type edits struct {
	editors map[fileKey][]*entry
	files   map[*entry][]fileKey
}

// noteEdits marks two live attempts that have changed one file, since the later may have undone the earlier.
func (m *Machine) noteEdits(e *entry, report *wire.Report) {
	if !e.State.Live() {
		return
	}
	// A worker that does not say where it works is compared only with itself.
	host, dir := cmp.Or(report.Workplace.Host, string(e.To)), cmp.Or(report.Workplace.Dir, "/"+string(cmp.Or(e.Location, wire.DefaultLocation)))
	for _, call := range report.Ledger {
		changes := call.Kind == wire.ToolEdit || call.Kind == wire.ToolDelete || call.Kind == wire.ToolMove
		if !changes || call.Status != wire.StepCompleted && call.Status != wire.StepInProgress {
			continue
		}
		for _, file := range call.Paths {
			if !path.IsAbs(file) {
				file = path.Join(dir, file)
			}
			m.noteEdit(e, fileKey(maphash.String(fileSeed, host+"\x00"+path.Clean(file))), strings.TrimPrefix(file, dir+"/"))
		}
	}
}

func (m *Machine) noteEdit(e *entry, key fileKey, name string) {
	editors := m.edits.editors[key]
	if slices.Contains(editors, e) {
		return
	}
	for _, other := range editors {
		m.markOverlap(e, other, name)
		m.markOverlap(other, e, name)
	}
	if m.edits.editors == nil {
		m.edits = edits{map[fileKey][]*entry{}, map[*entry][]fileKey{}}
	}
	if len(m.edits.files[e]) < maxEditedFiles {
		m.edits.editors[key], m.edits.files[e] = append(editors, e), append(m.edits.files[e], key)
	}
}

func (m *Machine) markOverlap(e, with *entry, name string) {
	if e.Overlap == (wire.Overlap{}) {
		e.Overlap = wire.Overlap{With: with.Ref, Path: wire.Headline(name)}
		m.changed(e, lazily)
	}
}

func (m *Machine) forgetEdits(e *entry) {
	for _, key := range m.edits.files[e] {
		m.edits.editors[key] = slices.DeleteFunc(m.edits.editors[key], func(other *entry) bool { return other == e })
		if len(m.edits.editors[key]) == 0 {
			delete(m.edits.editors, key)
		}
	}
	delete(m.edits.files, e)
}
