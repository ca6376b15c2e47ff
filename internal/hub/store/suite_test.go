package store_test

import (
	"cmp"
	"os"
	"path/filepath"
	"testing"

	"go.uber.org/goleak"

	"inflight/internal/hub/store"
	"inflight/internal/hub/store/sqlite"
	"inflight/internal/hub/store/sqlstore"
	"inflight/internal/testkit"
	"inflight/internal/testkit/storetest"
)

var stopServers = func() {}

func TestMain(m *testing.M) {
	goleak.VerifyTestMain(m, goleak.Cleanup(func(code int) {
		stopServers()
		os.Exit(code)
	}))
}

type opened = *sqlstore.Store

// database is an empty database of one back end.
type database struct {
	open    func(store.Options) opened // as often as a test likes, once the last is closed
	analyze func()                     // what the database would do by itself, in time, after a load
}

// backends has PostgreSQL too under the build tag postgres.
var backends = map[string]func(testing.TB) database{
	"sqlite": func(t testing.TB) database {
		path := cmp.Or(*benchFile, filepath.Join(t.TempDir(), "history.db"))
		return database{analyze: func() {}, open: func(options store.Options) opened {
			s, err := sqlite.Open(path, options)
			testkit.Must(t, err)
			t.Cleanup(func() { s.Close() })
			return s
		}}
	},
}

// onEach runs a test on each back end.
func onEach(t *testing.T, test func(*testing.T, database)) {
	t.Parallel()
	for name, create := range backends {
		t.Run(name, func(t *testing.T) { test(t, create(t)) })
	}
}

const prod = storetest.Prod

var (
	epoch      = storetest.Epoch
	record     = storetest.Record
	commit     = storetest.Commit
	all        = storetest.All
	admissions = storetest.Admissions
)
