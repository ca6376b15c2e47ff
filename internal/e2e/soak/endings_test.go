package soak

import (
	"os"
	"slices"
	"strconv"
	"strings"

	"inflight/internal/testkit"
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
	rows     map[wire.Ref]wire.Delegation
	boots    map[wire.Attempt]wire.BootID
	bySerial map[int]wire.Ref
	wrong    int
}

func (r *record) errorf(format string, args ...any) {
	if r.wrong++; r.wrong <= 20 {
		r.t.Errorf(format, args...)
	}
}

// checkRows wants a known ending in every row, no admission given twice, and no spawn admitted twice.
func (r *record) checkRows() {
	r.boots, r.bySerial = map[wire.Attempt]wire.BootID{}, map[int]wire.Ref{}
	admissions, boots, states := map[wire.Admission]bool{}, map[wire.BootID]bool{}, map[wire.State]int{}
	for ref, row := range r.rows {
		if row.State.Live() || row.State == wire.StateLost {
			r.errorf("%+v is %s: %s", ref, row.State, row.Conclusion)
		}
		_, serial := planOf(row)
		if other, twice := r.bySerial[serial]; twice {
			r.errorf("one spawn was admitted as %+v and as %+v", ref, other)
		}
		if admissions[ref.Admission] {
			r.errorf("admission %d was given twice", ref.Admission)
		}
		r.boots[ref.Attempt()], r.bySerial[serial], admissions[ref.Admission], boots[ref.Boot] = ref.Boot, ref, true, true
		states[row.State]++
	}
	r.t.Logf("history: %d rows over %d boots: %v", len(r.rows), len(boots), states)
}

// agrees checks one account of a delegation; an empty state says only that it was admitted.
func (r *record) agrees(who string, ref wire.Ref, state wire.State) {
	switch row, kept := r.rows[ref]; {
	case !kept:
		r.errorf("%s knows %+v, and history does not", who, ref)
	case state != "" && state != row.State:
		r.errorf("%+v is %s for %s and %s in history: %s", ref, state, who, row.State, row.Conclusion)
	}
}

func (r *record) checkInitiators(book *journal) {
	var exposed, destroyed, protected, lost int
	for ref, seen := range book.admitted {
		var outcome wire.Outcome
		if seen.outcome != nil {
			outcome = *seen.outcome
		}
		r.agrees("its initiator", ref, wire.State(outcome.Status))
		if outcome.Status == wire.Completed && wire.Text(outcome.Result) != strconv.Itoa(seen.serial) {
			r.errorf("%+v got the result %q, which is not its own %d", ref, wire.Text(outcome.Result), seen.serial)
		}
		asPlanned := slices.Contains(ownEndings[seen.kind], outcome.Status)
		if seen.serial >= book.survivingFrom {
			protected++
			if !asPlanned {
				lost++
				r.errorf("%+v (%s) was lost: its initiator heard %q, and history has %s: %s", ref, seen.kind, string(outcome.Status)+seen.instead, r.rows[ref].State, r.rows[ref].Conclusion)
			}
			continue
		}
		exposed++
		if !asPlanned {
			destroyed++
			if seen.outcome != nil && outcome.Status != wire.TargetDisconnected && outcome.Status != wire.Cancelled && !stoppedByDrain(outcome) {
				r.errorf("%+v (%s) ended as %s: %s", ref, seen.kind, outcome.Status, wire.Text(outcome.Error))
			}
		}
	}
	for serial, ref := range r.bySerial {
		if _, known := book.admitted[ref]; !known && serial >= book.survivingFrom {
			r.errorf("%+v was admitted, and its initiator was never told", ref)
		}
	}
	if i := slices.IndexFunc(book.unknown, func(serial int) bool { return serial >= book.survivingFrom }); i >= 0 {
		r.errorf("the outcome of spawn %d stayed unknown", book.unknown[i])
	}
	r.t.Logf("with runtimes killed and cut off: %d of %d ended with a runtime, or unheard", destroyed, exposed)
	r.t.Logf("with faults shorter than the grace: %d lost of %d", lost, protected)
}

// checkStarts reads the agents' own account: none was prompted twice, or for work that has no record.
func (r *record) checkStarts(book *journal) {
	started := map[int]bool{}
	for line := range strings.FieldsSeq(string(testkit.Value(os.ReadFile(r.Path("started"))))) {
		serial := testkit.Value(strconv.Atoi(line))
		if ref, recorded := r.bySerial[serial]; !recorded {
			r.errorf("an agent started on spawn %d, of which there is no record", serial)
		} else if started[serial] {
			r.errorf("%+v was started twice", ref)
		}
		started[serial] = true
	}
	for ref, seen := range book.admitted {
		if r.rows[ref].State == wire.StateCompleted && !started[seen.serial] {
			r.errorf("%+v completed, and no agent was started for it", ref)
		}
	}
	r.t.Logf("agents: %d started, each once", len(started))
}

func stoppedByDrain(outcome wire.Outcome) bool {
	return strings.Contains(wire.Text(outcome.Error), "shutting down") || strings.Contains(wire.Text(outcome.Error), "drain")
}
