package sqlite

import (
	"testing"

	"inflight/internal/hub/store"
	"inflight/internal/hub/store/sqlstore"
	"inflight/internal/testkit"
	"inflight/internal/testkit/storetest"
)

func TestAPlanFindsRowsThatAreIndexedAfterItWasMade(t *testing.T) {
	ctx, f := t.Context(), testkit.Value(openFile(tempPath(t), store.Options{}))
	s := testkit.Value(sqlstore.New(ctx, f, store.Options{}))
	defer s.Close()
	commit(t, s, storetest.Completed(1, 3)...)
	plan := testkit.Value(f.Plan(ctx, sqlstore.Has("jo")))
	testkit.Must(t, s.CatchUp(ctx))

	var indexed sqlstore.Statement
	indexed.SQL = plan.Select(&indexed, sqlstore.Indexed, sqlstore.Keys{Last: 1 << 62}, 10)
	found := 0
	testkit.Must(t, f.Read(ctx, indexed, func(sqlstore.Row) error { found++; return nil }))
	storetest.Same(t, found, 3)
}
