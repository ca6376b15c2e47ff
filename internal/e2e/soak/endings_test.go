package soak

import (
	"slices"
	"strconv"
	"strings"

	"inflight/internal/transport/hubclient"
	"inflight/model/wire"
)

// history reads every row that the hub has kept.
func (f *fleet) history() map[wire.Ref]wire.Delegation {
	f.t.Helper()
	session, end := f.session(func(wire.Frame) {})
	defer end()
	rows := map[wire.Ref]wire.Delegation{}
	for query := (wire.HistoryQuery{Limit: 500}); ; {
		page, err := hubclient.Call[wire.HistoryPage](f.t.Context(), session, wire.MethodHistory, query)
		if err != nil {
			f.t.Fatalf("reading history: %v", err)
		}
		for _, row := range page.Delegations {
			if _, twice := rows[row.Ref]; twice {
				f.t.Errorf("history has %+v twice", row.Ref)
			}
			rows[row.Ref] = row
		}
		if query.Cursor = page.Next; page.Next == "" {
			return rows
		}
	}
}

// record is the hub's history at the end, against which everyone else's account is checked.
type record struct {
	*fleet
	rows   map[wire.Ref]wire.Delegation
	newest map[wire.BootID]wire.Admission
	wrong  int
}

func (r *record) errorf(format string, args ...any) {
	if r.wrong++; r.wrong <= 20 {
		r.t.Errorf(format, args...)
	}
}

// checkRows wants an ending in every row, and no hole in any boot's admissions.
func (r *record) checkRows() {
	admissions, states := map[wire.BootID][]wire.Admission{}, map[wire.State]int{}
	for ref, row := range r.rows {
		if row.State.Live() || row.State == wire.StateLost && !r.killedBoots[ref.Boot] {
			r.errorf("%+v is %s, and its hub was not killed", ref, row.State)
		}
		admissions[ref.Boot] = append(admissions[ref.Boot], ref.Admission)
		states[row.State]++
	}
	r.newest = map[wire.BootID]wire.Admission{}
	for boot, numbers := range admissions {
		slices.Sort(numbers)
		r.newest[boot] = numbers[len(numbers)-1]
		if span := int(r.newest[boot]-numbers[0]) + 1; span != len(numbers) || len(slices.Compact(numbers)) != span {
			r.errorf("boot %s has %d rows for admissions %d to %d", boot, len(numbers), numbers[0], r.newest[boot])
		}
	}
	r.t.Logf("history: %d rows over %d boots: %v", len(r.rows), len(admissions), states)
}

// agrees checks one account of a delegation; an empty state says only that it was admitted.
// It reports whether the row is among the last that a killed hub had no time to write.
func (r *record) agrees(who string, ref wire.Ref, state wire.State) (unwritten bool) {
	row, kept := r.rows[ref]
	switch {
	case !kept && r.killedBoots[ref.Boot] && ref.Admission > r.newest[ref.Boot]:
		return true
	case !kept:
		r.errorf("%s knows %+v, and history does not", who, ref)
	case state != "" && state != row.State && row.State != wire.StateLost:
		r.errorf("%+v is %s for %s and %s in history", ref, state, who, row.State)
	}
	return false
}

func (r *record) checkInitiators(book *journal) {
	var unwritten, unheard, asPlanned int
	for ref, seen := range book.admitted {
		var status wire.Status
		if seen.outcome != nil {
			status = seen.outcome.Status
		}
		if r.agrees("its initiator", ref, wire.State(status)) {
			unwritten++
		}
		switch {
		case seen.outcome == nil:
			unheard++
		case status == wire.Completed && wire.Text(seen.outcome.Result) != strconv.Itoa(seen.serial):
			r.errorf("%+v got the result %q, which is not its own %d", ref, wire.Text(seen.outcome.Result), seen.serial)
		case slices.Contains(ownEndings[seen.kind], status):
			asPlanned++
		case status != wire.TargetDisconnected && !stoppedByDrain(*seen.outcome):
			r.errorf("%+v (%s) ended as %s: %s", ref, seen.kind, status, wire.Text(seen.outcome.Error))
		}
	}
	if asPlanned < len(book.admitted)/2 {
		r.errorf("only %d of %d delegations ended as planned", asPlanned, len(book.admitted))
	}
	r.t.Logf("initiators: %d admitted, %d ended as planned, %d lost their primary or its link; a killed hub had not written %d",
		len(book.admitted), asPlanned, unheard, unwritten)
}

func stoppedByDrain(outcome wire.Outcome) bool {
	return strings.Contains(wire.Text(outcome.Error), "shutting down") || strings.Contains(wire.Text(outcome.Error), "drain")
}
