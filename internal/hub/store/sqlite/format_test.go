package sqlite

import (
	"errors"
	"flag"
	"io/fs"
	"log/slog"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jonboulle/clockwork"

	"inflight/internal/hub/store"
	"inflight/internal/hub/work"
	"inflight/internal/testkit"
	"inflight/internal/testkit/fieldguard"
	"inflight/internal/testkit/storetest"
	"inflight/model/wire"
)

// The fixture of a released format is never written again: every later release must open it.
var writeFixture = flag.Bool("history.write-fixture", false, "write the fixture of a format that has none yet")

// fixture returns a copy of a fixture's file, and what went into it.
func fixture[Content any](t *testing.T, name string) (path string, content Content) {
	t.Helper()
	path = tempPath(t)
	testkit.Must(t,
		os.WriteFile(path, testkit.Value(os.ReadFile("testdata/"+name+".db")), 0o600),
		wire.Unmarshal(testkit.Value(os.ReadFile("testdata/"+name+".json")), &content))
	return path, content
}

// fixtureFilters each find the first row of a fixture, as long as its words and indexes are read as they were written.
var fixtureFilters = []string{"id:migrate-7f3a", "MIGRATION", "label:team=storage", "is:child", "tokens:>0 cost:>0 changes:>0"}

type format1 struct {
	Details []wire.Detail `json:"details"` // the second is live
	Whole   wire.Whole    `json:"whole"`   // of the first
	Note    wire.Note     `json:"note"`
	Cordon  wire.Actor    `json:"cordon"`
}

func opensAsFormat1(t *testing.T, path string, want format1) {
	t.Helper()
	s, ended := open(t, path, store.Options{}), work.FromDetail(want.Details[0])
	storetest.Same(t,
		testkit.Value(s.Load(t.Context())), store.Loaded{Written: wire.At(storetest.Epoch.Add(time.Hour)), Namespaces: map[wire.Namespace]store.Recovered{prod: {
			Admission: 300, Open: []*work.Record{new(work.FromDetail(want.Details[1]))}, Recent: []work.Record{ended},
			Notes: []wire.Note{want.Note}, Cordons: []store.Cordon{{Agent: "db-1", InstanceID: "i-1", By: &want.Cordon}},
		}}})

	ended.Whole = &want.Whole
	storetest.Same(t, testkit.Value(s.Get(t.Context(), prod, ended.Ref)), ended)
	testkit.Must(t, s.CatchUp(t.Context()))
	for _, filter := range fixtureFilters {
		storetest.Same(t, all(t, s, prod, wire.HistoryQuery{Filter: filter}).Delegations, []wire.Delegation{ended.Delegation})
	}
	testkit.Must(t, s.Close())
}

func TestFormat1OpensWhole(t *testing.T) {
	path, want := fixture[format1](t, "format-1")
	opensAsFormat1(t, path, want)
	opensAsFormat1(t, path, want) // and again, as format 2
}

func TestAdmissionsSkipAfterAKilledHubOfFormat1(t *testing.T) {
	path, _ := fixture[format1](t, "format-1")
	run(t, path, "UPDATE meta SET clean = 0, floor = 7")
	loaded := testkit.Value(open(t, path, store.Options{}).Load(t.Context()))
	storetest.Same(t, [2]wire.Admission{loaded.Namespaces[prod].Admission, loaded.Floor}, [2]wire.Admission{300 + crashGap, 7 + crashGap})
}

const migratingEnv = "INFLIGHT_TEST_MIGRATING"

// killOn is a log that kills its process at a line.
type killOn string

func (k killOn) Write(line []byte) (int, error) {
	if strings.Contains(string(line), string(k)) {
		_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
		select {}
	}
	return len(line), nil
}

func TestAKillInMidMigrationLosesNothing(t *testing.T) {
	if path := os.Getenv(migratingEnv); path != "" {
		open(t, path, store.Options{Log: slog.New(slog.NewTextHandler(killOn("about to be committed"), nil))})
	}
	path, want := fixture[format1](t, "format-1")
	// More than SQLite's cache holds, so that the unfinished transaction has reached the WAL.
	const copies = 4000
	run(t, path, `INSERT INTO namespaces VALUES (2, 'dev', 4000);
		WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 4000)
		INSERT INTO details SELECT (2 << 44) + i, json_set(detail, '$.admission', i, '$.output', hex(zeroblob(1000)))
		FROM n, (SELECT detail FROM details ORDER BY key LIMIT 1)`)
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestAKillInMidMigration")
	child.Env = append(os.Environ(), migratingEnv+"="+path)
	mentions(t, child.Run(), "killed")
	storetest.Same(t, testkit.Value(os.Stat(path+"-wal")).Size() > 1<<20, true)
	storetest.Same(t, testkit.Value(inspect(path)).version, 1)

	s := open(t, path, store.Options{})
	storetest.Same(t, all(t, s, "dev", wire.HistoryQuery{View: wire.HistoryStats}).Stats[0].Ended, copies)
	storetest.Same(t, *testkit.Value(s.Get(t.Context(), prod, want.Details[0].Ref)).Whole, want.Whole)
}

type format2 struct {
	Records []work.Record `json:"records"` // indexed, open, and settled
	Whole   wire.Whole    `json:"whole"`   // of each
	Note    wire.Note     `json:"note"`
	Cordon  wire.Actor    `json:"cordon"`
}

var fixtureNotices = []store.Notice{{Key: "rule/1", Body: []byte(`{"version":1}`)}}

func (c format2) chunks() []store.Chunk {
	return []store.Chunk{{Namespace: prod, Ref: c.Records[0].Ref, First: 1, Last: 2, Data: []byte("{}\n{}\n")}}
}

func (c format2) withWhole(i int) work.Record {
	r := c.Records[i]
	r.Whole = &c.Whole
	return r
}

func writeFormat2(t *testing.T) {
	const name = "testdata/format-2"
	if _, err := os.Stat(name + ".db"); !errors.Is(err, fs.ErrNotExist) {
		t.Fatal("format 2 has its fixture")
	}
	full := fieldguard.Full[work.Record]()
	full.Namespace, full.Admission, full.State, full.Withheld = prod, 1, wire.StateFailed, false
	full.ID, full.Summary, full.Target.Labels = "migrate-7f3a", "Apply migration 0042", wire.Labels{"team": "storage"}
	c := format2{
		[]work.Record{full, record(2, wire.StateRunning), record(3, wire.StateCompleted)},
		*full.Whole, fieldguard.Full[wire.Note](), fieldguard.Full[wire.Actor](),
	}
	s, ctx := open(t, name+".db", store.Options{Clock: clockwork.NewFakeClockAt(storetest.Epoch)}), t.Context()
	testkit.Must(t,
		s.Commit(ctx, store.Batch{Namespace: prod, Records: []work.Record{full}, Notes: []wire.Note{c.Note}, Cordons: []store.Cordon{{Agent: "db-1", By: &c.Cordon}}}),
		s.PutChunks(ctx, c.chunks()), s.SaveNotices(ctx, fixtureNotices, nil), s.CatchUp(ctx),
		s.Commit(ctx, store.Batch{Namespace: prod, Records: []work.Record{c.withWhole(1), c.withWhole(2)}}), s.Close(),
		os.WriteFile(name+".json", append(testkit.Value(wire.Marshal(c)), '\n'), 0o644))
}

func TestFormat2OpensWhole(t *testing.T) {
	if *writeFixture {
		writeFormat2(t)
	}
	path, want := fixture[format2](t, "format-2")
	s, ctx := open(t, path, store.Options{}), t.Context()
	storetest.Same(t,
		testkit.Value(s.Load(ctx)), store.Loaded{Written: wire.At(storetest.Epoch), Namespaces: map[wire.Namespace]store.Recovered{prod: {
			Admission: 3, Open: []*work.Record{new(want.withWhole(1))}, Recent: []work.Record{want.Records[0], want.Records[2]},
			Notes: []wire.Note{want.Note}, Cordons: []store.Cordon{{Agent: "db-1", By: &want.Cordon}},
		}}})

	first := want.withWhole(0)
	storetest.Same(t, testkit.Value(s.ByKey(ctx, prod, first.From, first.Custody.Key)), first)
	storetest.Same(t, testkit.Value(s.Chunks(ctx, prod, first.Ref, 0, 1<<20)), want.chunks())
	storetest.Same(t, testkit.Value(s.Notices(ctx)), fixtureNotices)
	for _, filter := range fixtureFilters {
		storetest.Same(t, admissions(all(t, s, prod, wire.HistoryQuery{Filter: filter})), []int{1})
	}
}
