package sqlite

import (
	"path/filepath"
	"testing"

	"go.uber.org/goleak"

	"inflight/internal/hub/store"
	"inflight/internal/hub/store/sqlstore"
	"inflight/internal/testkit"
	"inflight/internal/testkit/storetest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const prod = storetest.Prod

var (
	record     = storetest.Record
	commit     = storetest.Commit
	all        = storetest.All
	admissions = storetest.Admissions
	mentions   = testkit.Mentions
)

func tempPath(t testing.TB) string { return filepath.Join(t.TempDir(), "history.db") }

func open(t testing.TB, path string, options store.Options) *sqlstore.Store {
	t.Helper()
	s, err := Open(path, options)
	testkit.Must(t, err)
	t.Cleanup(func() { s.Close() })
	return s
}
