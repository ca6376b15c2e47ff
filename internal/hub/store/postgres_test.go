//go:build postgres

package store_test

import (
	"sync"
	"testing"

	"inflight/internal/hub/store"
	"inflight/internal/hub/store/postgres"
	"inflight/internal/testkit"
	"inflight/internal/testkit/pgtest"
)

// server is shared, and each test has a database of its own on it.
var server = sync.OnceValue(func() *pgtest.Server {
	s := testkit.Value(pgtest.Launch())
	stopServers = s.Remove
	return s
})

func init() {
	backends["postgres"] = func(t testing.TB) database {
		name := server().Create(t)
		db := testkit.Value(postgres.Open(pgtest.URL(server().Address, name, name)))
		t.Cleanup(db.Close)
		return database{
			analyze: func() { testkit.Must(t, server().Exec(name, "VACUUM ANALYZE")) },
			open: func(options store.Options) opened {
				s, err := db.Take(t.Context(), "test", options)
				testkit.Must(t, err)
				t.Cleanup(func() { s.Close() })
				return s
			},
		}
	}
}
