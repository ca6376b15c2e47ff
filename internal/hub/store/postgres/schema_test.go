//go:build postgres

package postgres

import (
	"os"
	"testing"

	"inflight/internal/hub/store"
	"inflight/internal/testkit"
	"inflight/internal/testkit/storetest"
	"inflight/model/wire"
)

func TestSchema1OpensWhole(t *testing.T) {
	name, ctx := server.Create(t), t.Context()
	testkit.Must(t, server.Exec(name, "SET ROLE "+name, string(testkit.Value(os.ReadFile("testdata/schema-1.sql"))),
		"UPDATE inflight.owners SET expires = now()")) // whatever this machine's clock says
	s := take(t, open(t, server.Address, name, longLease), "hub")

	past := testkit.Value(s.Load(ctx)).Namespaces[prod]
	storetest.Same(t, []int{int(past.Admission), len(past.Open), len(past.Recent), len(past.Notes), len(past.Cordons)}, []int{3, 1, 2, 1, 1})
	storetest.Same(t, past.Open[0].Delegation, record(2, wire.StateRunning).Delegation)
	first := testkit.Value(s.ByKey(ctx, prod, past.Recent[0].From, past.Recent[0].Custody.Key))
	storetest.Same(t, first.Whole.Request.Prompt != "" && first.Whole.Outcome != nil, true)
	storetest.Same(t, string(testkit.Value(s.Chunks(ctx, prod, first.Ref, 0, 1<<20))[0].Data), "{}\n{}\n")
	storetest.Same(t, testkit.Value(s.Notices(ctx)), []store.Notice{{Key: "rule/1", Body: []byte(`{"version":1}`)}})
	storetest.Same(t, storetest.Admissions(storetest.All(t, s, prod, wire.HistoryQuery{Filter: "MIGRATION label:team=storage cost:>0"})), []int{1})

	commit(t, s, record(4, wire.StateCompleted))
	storetest.Same(t, stored(t, s), []int{4, 3, 2, 1})
}
