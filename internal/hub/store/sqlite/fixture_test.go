package sqlite

import (
	"flag"
	"os"
	"testing"
	"time"

	"github.com/jonboulle/clockwork"

	"inflight/internal/testkit"
	"inflight/internal/testkit/fieldguard"
	"inflight/model/wire"
)

// The fixture of a released format is never written again: every later release must open it.
var writeFixture = flag.Bool("history.write-fixture", false, "write the fixture of a format that has none yet")

const fixtureFile, fixtureContent = "testdata/format-1.db", "testdata/format-1.json"

// content is what went into a fixture.
type content struct {
	Details []wire.Detail `json:"details"`
	Whole   wire.Whole    `json:"whole"` // of the first
	Note    wire.Note     `json:"note"`
	Cordon  wire.Actor    `json:"cordon"`
}

func makeFixture(t *testing.T) {
	full := fullRecord()
	full.ID, full.Summary, full.Target.Labels = "migrate-7f3a", "Apply migration 0042", wire.Labels{"team": "storage"}
	c := content{[]wire.Detail{full.Detail, record(300, wire.StateRunning).Detail}, *full.Whole, fieldguard.Full[wire.Note](), fieldguard.Full[wire.Actor]()}
	c.Note.Namespace = prod
	s := open(t, fixtureFile, Options{Clock: clockwork.NewFakeClockAt(epoch.Add(time.Hour))})
	s.Put(full)
	s.Put(Record{Detail: c.Details[1]})
	s.PutNote(c.Note)
	s.PutCordon(CordonKey{prod, "db-1", "i-1"}, &c.Cordon)
	testkit.Must(t, s.Close())
	encoded, err := wire.Marshal(c)
	testkit.Must(t, err)
	testkit.Must(t, os.WriteFile(fixtureContent, append(encoded, '\n'), 0o644))
}

func TestFormat1OpensWhole(t *testing.T) {
	if *writeFixture {
		makeFixture(t)
	}
	file, err := os.ReadFile(fixtureFile)
	testkit.Must(t, err)
	encoded, err := os.ReadFile(fixtureContent)
	testkit.Must(t, err)
	var want content
	testkit.Must(t, wire.Unmarshal(encoded, &want))
	path := tempPath(t)
	testkit.Must(t, os.WriteFile(path, file, 0o600))

	s := open(t, path, Options{})
	resume := s.Resume()
	same(t, 300, resume.Admission(prod))
	same(t, []wire.Note{want.Note}, resume.Notes)
	same(t, map[CordonKey]wire.Actor{{prod, "db-1", "i-1"}: want.Cordon}, resume.Cordons)
	settle(&want.Details[1], wire.At(epoch.Add(time.Hour)))
	same(t, want.Details, resume.Ended)
	got, err := s.Get(t.Context(), prod, want.Details[0].Ref)
	testkit.Must(t, err)
	same(t, Record{want.Details[0], &want.Whole}, got)
	// These pass only while blocks are laid out and hashed as they were.
	for _, filter := range []string{"id:migrate-7f3a", "MIGRATION", "label:team=storage", "is:child", "tokens:>0 cost:>0 changes:>0"} {
		same(t, []wire.Delegation{want.Details[0].Delegation}, all(t, s, prod, wire.HistoryQuery{Filter: filter}).Delegations)
	}
	s.Put(record(301, wire.StateCompleted))
	testkit.Must(t, s.Close())
}
