//go:build postgres

package postgres

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"inflight/internal/hub/store"
	"inflight/internal/hub/store/sqlite"
	"inflight/internal/hub/store/sqlstore"
	"inflight/internal/hub/work"
	"inflight/internal/secret"
	"inflight/internal/testkit"
	"inflight/internal/testkit/pgtest"
	"inflight/internal/testkit/relaytest"
	"inflight/internal/testkit/storetest"
	"inflight/model/wire"
)

var server *pgtest.Server

func TestMain(m *testing.M) {
	server = testkit.Value(pgtest.Launch())
	defer server.Remove()
	m.Run()
}

const (
	prod = storetest.Prod
	// longLease never runs out in a test, which ends it in the database when it wants to.
	longLease = time.Hour
)

var (
	record = storetest.Record
	commit = storetest.Commit
)

func open(t *testing.T, address, name string, lease time.Duration) *Database {
	d := testkit.Value(Open(pgtest.URL(address, name, name)))
	d.Lease = lease
	t.Cleanup(d.Close)
	return d
}

// take waits as a standby does.
func take(t *testing.T, d *Database, holder string) (s *sqlstore.Store) {
	t.Helper()
	testkit.Eventually(t, holder+" takes the store", func() bool {
		var err error
		s, err = d.Take(t.Context(), holder, store.Options{})
		if _, setup := errors.AsType[*SetupError](err); setup {
			t.Fatal(err)
		}
		return err == nil
	})
	t.Cleanup(func() { s.Close() })
	return s
}

func batchOf(records ...work.Record) store.Batch {
	return store.Batch{Namespace: prod, Records: records}
}

func stored(t *testing.T, s store.History) []int {
	return storetest.Admissions(storetest.All(t, s, prod, wire.HistoryQuery{}))
}

func commitInBackground(t *testing.T, s store.Work, batch store.Batch) <-chan error {
	outcome := make(chan error, 1)
	go func() { outcome <- s.Commit(t.Context(), batch) }()
	return outcome
}

func loadInBackground(t *testing.T, s store.Work) <-chan error {
	outcome := make(chan error, 1)
	go func() {
		_, err := s.Load(t.Context())
		outcome <- err
	}()
	return outcome
}

func TestOfHubsThatStartAtOnceOnAnEmptyDatabaseOneIsActive(t *testing.T) {
	name := server.Create(t)
	var hubs sync.WaitGroup
	taken := make(chan *sqlstore.Store, 4)
	for range cap(taken) {
		d := open(t, server.Address, name, longLease)
		hubs.Go(func() {
			for {
				s, err := d.Take(t.Context(), "hub", store.Options{})
				if _, setup := errors.AsType[*SetupError](err); setup {
					t.Error(err)
					return
				} else if _, held := errors.AsType[*HeldError](err); held {
					return
				} else if err == nil {
					taken <- s
					return
				}
			}
		})
	}
	hubs.Wait()
	storetest.Same(t, len(taken), 1)
	testkit.Must(t, (<-taken).Close())
}

func TestClosingHandsOverAtOnceUnderAHigherEpoch(t *testing.T) {
	name := server.Create(t)
	first, standby := take(t, open(t, server.Address, name, longLease), "first"), open(t, server.Address, name, longLease)
	commit(t, first, record(1, wire.StateRunning))
	_, err := standby.Take(t.Context(), "second", store.Options{})
	held, _ := errors.AsType[*HeldError](err)
	storetest.Same(t, held, &HeldError{"first", first.Tenure().Since})

	testkit.Must(t, first.Close())
	second := testkit.Value(standby.Take(t.Context(), "second", store.Options{}))
	defer second.Close()
	if a, b := first.Tenure(), second.Tenure(); a.Store == "" || a.Store != b.Store || b.Epoch <= a.Epoch {
		t.Errorf("%+v is followed by %+v", a, b)
	}
	storetest.Same(t, stored(t, second), []int{1})
}

func TestAHubThatWasTakenOverFromWritesNothing(t *testing.T) {
	for what, write := range map[string]func(*sqlstore.Store) error{
		"commit":        func(s *sqlstore.Store) error { return s.Commit(t.Context(), batchOf(record(2, wire.StateRunning))) },
		"new namespace": func(s *sqlstore.Store) error { return s.Commit(t.Context(), store.Batch{Namespace: "new"}) },
		"chunk":         func(s *sqlstore.Store) error { return s.PutChunks(t.Context(), []store.Chunk{{Namespace: prod}}) },
		"notice":        func(s *sqlstore.Store) error { return s.SaveNotices(t.Context(), []store.Notice{{Key: "k"}}, nil) },
	} {
		name := server.Create(t)
		frozen := take(t, open(t, server.Address, name, longLease), "frozen") // which still believes in its lease
		commit(t, frozen, record(1, wire.StateRunning))
		testkit.Must(t, server.Exec(name, "UPDATE inflight.owners SET expires = now()"))
		next := take(t, open(t, server.Address, name, longLease), "next")
		if err := write(frozen); !errors.Is(err, store.ErrLost) || frozen.Held() {
			t.Fatalf("%s: %v", what, err)
		}
		<-frozen.Lost()
		testkit.Must(t, frozen.Close()) // which must not end the next hub's lease
		storetest.Same(t, stored(t, next), []int{1})
		storetest.Same(t, server.Count(t, name, "(SELECT FROM inflight.chunks UNION ALL SELECT FROM inflight.notices) AS written"), 0)
		storetest.Same(t, server.Count(t, name, "inflight.owners WHERE holder = 'next' AND expires > now()"), 2)
	}
}

func TestAHubThatFreezesInsideATransactionBlocksNoTakeover(t *testing.T) {
	name, relay := server.Create(t), relaytest.Start(t, server.Address)
	frozen := take(t, open(t, relay.Address(), name, longLease), "frozen")
	commit(t, frozen, record(1, wire.StateRunning))
	relay.Hold(relaytest.Requests, 20_000)
	outcome := commitInBackground(t, frozen, batchOf(storetest.Completed(1, 100)...))
	testkit.Eventually(t, "part of the batch is written", func() bool {
		return server.Count(t, name, "pg_locks WHERE relation = 'inflight.delegations'::regclass AND mode = 'RowExclusiveLock'") > 0
	})
	expireBehindItsBack(t, name)

	next := take(t, open(t, server.Address, name, longLease), "next")
	commit(t, next, record(1, wire.StateCancelled))
	relay.Release()
	storetest.Same(t, errors.Is(<-outcome, store.ErrLost), true)
	storetest.Same(t, storetest.Admissions(storetest.All(t, next, prod, wire.HistoryQuery{Filter: "is:cancelled OR is:done"})), []int{1})
}

func TestHalfAWriteThatArrivesAfterTheLeaseBlocksNoTakeover(t *testing.T) {
	name, relay := server.Create(t), relaytest.Start(t, server.Address)
	late := take(t, open(t, relay.Address(), name, longLease), "late")
	commit(t, late, record(1, wire.StateRunning))
	expireBehindItsBack(t, name)
	relay.Hold(relaytest.Requests, 20_000)
	outcome := commitInBackground(t, late, batchOf(storetest.Completed(1, 100)...))
	testkit.Eventually(t, "part of the batch is written", func() bool {
		return server.Count(t, name, "pg_locks WHERE relation = 'inflight.delegations'::regclass AND mode = 'RowExclusiveLock'") > 0
	})

	next := take(t, open(t, server.Address, name, longLease), "next")
	relay.Release()
	storetest.Same(t, errors.Is(<-outcome, store.ErrLost), true)
	storetest.Same(t, stored(t, next), []int{1})
}

// expireBehindItsBack ends the lease of the whole, whose row a namespace's write does not lock.
func expireBehindItsBack(t *testing.T, name string) {
	testkit.Must(t, server.Exec(name, "UPDATE inflight.owners SET expires = clock_timestamp() WHERE namespace = ''"))
}

func TestACommitWhoseAnswerIsLostIsFoundOut(t *testing.T) {
	name, relay := server.Create(t), relaytest.Start(t, server.Address)
	s := take(t, open(t, relay.Address(), name, longLease), "hub")
	commit(t, s, record(1, wire.StateRunning))
	relay.Hold(relaytest.Replies, 0)
	outcome := commitInBackground(t, s, batchOf(record(2, wire.StateRunning)))
	testkit.Eventually(t, "it is committed or stuck", func() bool { return relay.Holding(relaytest.Replies) })
	relay.CutClients(0)
	testkit.Must(t, <-outcome)
	storetest.Same(t, stored(t, s), []int{2, 1})
	storetest.Same(t, s.Fault(), "")
}

func TestACommitIsNotAcknowledgedBeforeASynchronousReplicaHasIt(t *testing.T) {
	own := pgtest.New(t)
	name := own.Create(t)
	s := take(t, open(t, own.Address, name, longLease), "hub")
	commit(t, s, record(1, wire.StateRunning))
	testkit.Must(t, own.Exec(name, "ALTER SYSTEM SET synchronous_standby_names = 'absent'"))
	own.Crash()
	testkit.Must(t, own.Start())
	outcome := commitInBackground(t, s, batchOf(record(2, wire.StateRunning)))
	const waiting = "pg_stat_activity WHERE wait_event = 'SyncRep'"
	testkit.Eventually(t, "the commit waits for the replica", func() bool { return own.Count(t, name, waiting) > 0 })

	// This leaves it committed on the primary alone.
	testkit.Must(t, own.Exec(name, "SELECT pg_terminate_backend(pid) FROM "+waiting))
	testkit.Eventually(t, "it waits again", func() bool {
		if len(outcome) > 0 {
			t.Fatalf("the commit returned %v", <-outcome)
		}
		return own.Count(t, name, "inflight.delegations") == 2 && own.Count(t, name, waiting) > 0
	})
	testkit.Must(t, own.Exec(name, "ALTER SYSTEM RESET synchronous_standby_names", "SELECT pg_reload_conf()"))
	testkit.Must(t, <-outcome)
}

func TestAWriteThatIsSentAgainOrArrivesLateIsNotApplied(t *testing.T) {
	name, relay := server.Create(t), relaytest.Start(t, server.Address)
	s := take(t, open(t, relay.Address(), name, longLease), "hub")
	commit(t, s, record(1, wire.StateWaiting))
	relay.Hold(relaytest.Requests, 0)
	outcome := commitInBackground(t, s, batchOf(record(1, wire.StateRunning)))
	testkit.Eventually(t, "the request is held", func() bool { return relay.Holding(relaytest.Requests) })
	relay.CutClients(0)
	testkit.Must(t, <-outcome)
	commit(t, s, record(1, wire.StateHeld))

	sessions := "pg_stat_activity WHERE datname = current_database() AND application_name = 'inflight'"
	before := server.Count(t, name, sessions)
	relay.Release()
	testkit.Eventually(t, "the dead connection is read to its end", func() bool { return server.Count(t, name, sessions) < before })
	storetest.Same(t, testkit.Value(s.Get(t.Context(), prod, record(1, "").Ref)).State, wire.StateHeld)
}

func TestADatabaseThatLostCommitsIsLoadedAfresh(t *testing.T) {
	name := server.Create(t)
	s := take(t, open(t, server.Address, name, longLease), "hub")
	commit(t, s, record(1, wire.StateRunning))
	commit(t, s, record(2, wire.StateRunning))
	testkit.Must(t, server.Exec(name, "UPDATE inflight.lanes SET write = write - 1"))
	storetest.Same(t, errors.Is(s.Commit(t.Context(), batchOf()), store.ErrLost), true)
	testkit.Mentions(t, errors.New(s.Fault()), "lost commits", "synchronous replication")
}

func TestAHubThatIsCutOffLetsGoBeforeAStandbyTakesOver(t *testing.T) {
	name, relay := server.Create(t), relaytest.Start(t, server.Address)
	cut := take(t, open(t, relay.Address(), name, 3*time.Second), "cut off")
	relay.HoldAll()
	outcome := commitInBackground(t, cut, batchOf(record(1, wire.StateRunning)))
	read := loadInBackground(t, cut)
	next := take(t, open(t, server.Address, name, longLease), "next")
	storetest.Same(t, cut.Held(), false)
	storetest.Same(t, errors.Is(<-read, store.ErrLost), true)
	storetest.Same(t, errors.Is(<-outcome, store.ErrLost), true)
	relay.Release()
	storetest.Same(t, stored(t, next), nil)
}

func TestCommitsAndReadsWaitOutARestartOfTheDatabase(t *testing.T) {
	own := pgtest.New(t)
	name := own.Create(t)
	testkit.Must(t, own.Exec(name, "ALTER DATABASE "+name+" SET synchronous_commit = off"))
	s := take(t, open(t, own.Address, name, longLease), "hub")
	commit(t, s, record(1, wire.StateRunning))
	own.Crash()
	outcome := commitInBackground(t, s, batchOf(record(2, wire.StateRunning)))
	read := loadInBackground(t, s)
	testkit.Eventually(t, "the fault names the cause", func() bool { return strings.Contains(s.Fault(), "refuses connections") })
	testkit.Must(t, own.Start(), <-outcome, <-read)
	storetest.Same(t, s.Fault(), "")
	storetest.Same(t, stored(t, s), []int{2, 1})

	testkit.Must(t, s.Close(), own.RestartAsReplica())
	_, err := open(t, own.Address, name, longLease).Take(t.Context(), "hub", store.Options{})
	testkit.Mentions(t, err, "replica", "name the primary")
}

func TestEachFaultOfSetupGetsItsCauseAndFixAndNeverThePassword(t *testing.T) {
	name, other, newer, foreign := server.Create(t), server.Create(t), server.Create(t), server.Create(t)
	testkit.Must(t, take(t, open(t, server.Address, newer, longLease), "hub").Close(), server.Exec(newer, "UPDATE inflight.meta SET version = 99"),
		server.Exec(foreign, "SET ROLE "+foreign, "CREATE SCHEMA inflight", "CREATE TABLE inflight.meta (flight text)"))
	testkit.Must(t, server.Exec(name, "CREATE DATABASE latin OWNER "+name+" ENCODING 'LATIN1' LOCALE 'C' TEMPLATE template0"))
	good := string(pgtest.URL(server.Address, name, name))
	for url, says := range map[string][]string{
		"mysql://u:" + pgtest.Password + "@127.0.0.1/db":                       {"postgres://"},
		strings.Replace(good, pgtest.Password, pgtest.Password+"%zz", 1):       {"not a valid URL", "percent-encoded"},
		strings.Replace(good, pgtest.Password, "12/"+pgtest.Password, 1):       {"@ after its host", "percent-encoded"},
		strings.Replace(good, "disable", "sometimes", 1):                       {"sslmode"},
		good + "&sslmod=disable":                                               {`"sslmod"`, "correct that parameter"},
		strings.Replace(good, "disable", "require", 1):                         {"does not offer TLS", "sslmode"},
		strings.Replace(good, pgtest.Password, pgtest.Password+"x", 1):         {"refused the password", ".pgpass"},
		string(pgtest.URL(server.Address, name, "missing")):                    {"does not exist", `CREATE DATABASE "missing"`},
		string(pgtest.URL(server.Address, name, "latin")):                      {"LATIN1", "ENCODING 'UTF8'"},
		string(pgtest.URL(server.Address, name, other)):                        {"permission denied", "GRANT CONNECT, CREATE"},
		string(pgtest.URL(server.Address, name, newer)):                        {"permission denied", "owner of the schema"},
		string(pgtest.URL(server.Address, newer, newer)):                       {"version 99", "upgrade inflight"},
		string(pgtest.URL(server.Address, foreign, foreign)):                   {"another program's"},
		good + "&default_transaction_read_only=on&password=" + pgtest.Password: {"read-only"},
	} {
		d, err := Open(secret.Key(url))
		if err == nil {
			_, err = d.Take(t.Context(), "hub", store.Options{})
			d.Close()
		}
		testkit.Mentions(t, err, says...)
		if _, setup := errors.AsType[*SetupError](err); !setup || strings.Contains(err.Error(), pgtest.Password) {
			t.Errorf("%s: %#v", url, err)
		}
	}
}

func TestAListOfServersIsNamedWholeAndWaitedForWhileNoneTakesWrites(t *testing.T) {
	name, relay := server.Create(t), relaytest.Start(t, server.Address)
	url := pgtest.URL(server.Address+","+relay.Address(), name, name) + "&target_session_attrs=read-write&default_transaction_read_only=on"
	d := testkit.Value(Open(url))
	defer d.Close()
	storetest.Same(t, d.String(), name+" at "+server.Address+" or "+relay.Address())
	_, err := d.Take(t.Context(), "hub", store.Options{})
	testkit.Mentions(t, err, "takes writes", "promote a replica")
	_, setup := errors.AsType[*SetupError](err)
	storetest.Same(t, setup, false)
}

func TestThePasswordMayComeFromAPasswordFile(t *testing.T) {
	name, file := server.Create(t), filepath.Join(t.TempDir(), "pgpass")
	testkit.Must(t, os.WriteFile(file, []byte("*:*:*:"+name+":"+pgtest.Password+"\n"), 0o600))
	t.Setenv("PGPASSFILE", file)
	d := testkit.Value(Open(secret.Key("postgres://" + name + "@" + server.Address + "/" + name)))
	t.Cleanup(d.Close)
	commit(t, take(t, d, "hub"), record(1, wire.StateRunning))
}

func TestACopyOfEachSQLiteFormatAnswersAsTheFileDoes(t *testing.T) {
	for _, format := range []string{"format-1.db", "format-2.db"} {
		name, path, ctx := server.Create(t), filepath.Join(t.TempDir(), format), t.Context()
		testkit.Must(t, os.WriteFile(path, testkit.Value(os.ReadFile("../sqlite/testdata/"+format)), 0o600))
		file := testkit.Value(sqlite.Open(path, store.Options{}))
		testkit.Must(t, file.SaveNotices(ctx, []store.Notice{{Key: "empty"}}, nil))
		commit(t, file, storetest.Completed(1000, 1000+copiedRows)...)
		want, notices := testkit.Value(file.Load(ctx)), testkit.Value(file.Notices(ctx))
		testkit.Must(t, file.Close())

		d, source := open(t, server.Address, name, longLease), testkit.Value(sqlite.OpenToCopy(path))
		_, err := d.CopyFrom(ctx, source)
		testkit.Must(t, err)
		_, err = d.CopyFrom(ctx, source)
		testkit.Mentions(t, err, "has a history already")
		columnsAreAllCopied(t, source)
		testkit.Must(t, source.Close())

		s := take(t, d, "hub")
		storetest.Same(t, testkit.Value(s.Load(ctx)), want)
		storetest.Same(t, testkit.Value(s.Notices(ctx)), notices)
		storetest.Same(t, testkit.Value(s.Get(ctx, prod, wire.Ref{ID: "migrate-7f3a"})).Whole != nil, true)
		testkit.Must(t, s.Commit(ctx, store.Batch{Namespace: prod, Notes: []wire.Note{{Boot: "next"}}}))
	}
}

func columnsAreAllCopied(t *testing.T, source sqlstore.Backend) {
	const tables = `SELECT t.name, (SELECT group_concat(name, ', ') FROM pragma_table_info(t.name)) FROM sqlite_schema AS t
		WHERE type = 'table' AND name NOT IN ('meta', 'trigrams') AND name NOT LIKE 'search%'`
	want, got := map[string]string{}, map[string]string{}
	testkit.Must(t, source.Read(t.Context(), sqlstore.SQL(tables), func(row sqlstore.Row) error {
		var table, columns string
		err := row.Scan(&table, &columns)
		want[table] = columns
		return err
	}))
	for _, c := range copied {
		got[c.table] = c.columns
	}
	storetest.Same(t, got, want)
}

func TestACopyThatArrivesChangedIsNotCommitted(t *testing.T) {
	name, path := server.Create(t), filepath.Join(t.TempDir(), "history.db")
	d := open(t, server.Address, name, longLease)
	testkit.Must(t, take(t, d, "hub").Close(), os.WriteFile(path, testkit.Value(os.ReadFile("../sqlite/testdata/format-2.db")), 0o600),
		server.Exec(name, "CREATE FUNCTION spoil() RETURNS trigger AS 'BEGIN NEW.whole = lower(NEW.whole) || chr(32); RETURN NEW; END' LANGUAGE plpgsql",
			"CREATE TRIGGER spoil BEFORE INSERT ON inflight.wholes FOR EACH ROW EXECUTE FUNCTION spoil()"))
	source := testkit.Value(sqlite.OpenToCopy(path))
	defer source.Close()
	_, err := d.CopyFrom(t.Context(), source)
	testkit.Mentions(t, err, "wholes did not arrive whole")
	storetest.Same(t, server.Count(t, name, "inflight.delegations"), 0)
}
