package model

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"inflight/internal/text"
	"inflight/model/wire"
)

const (
	// A stock hub has no boot id, and reuses admissions after a restart. So that an old row's Ref never
	// comes to mean new work, each row's boot names the connection on which it was first seen.
	stockBootPrefix = "stock-"
	sweepGrace      = 5 * time.Second  // the hub sweeps deadlines every second, and its event has to travel
	lateEventGrace  = 10 * time.Second // an event that a roster overtook arrives well within this
	maxExcerptBytes = 4096
)

// HubRef returns ref as its hub knows it: without the boot that the model makes up for a stock hub's rows.
func HubRef(ref wire.Ref) wire.Ref {
	if strings.HasPrefix(string(ref.Boot), stockBootPrefix) {
		ref.Boot = ""
	}
	return ref
}

// stockState is the bookkeeping that stands in for a snapshot on a stock hub.
type stockState struct {
	connection, restarted int // the current connection, and the first since the last known restart
	boot                  wire.BootID
	seq                   uint64 // of the last event
	baseline              bool   // this connection has had an event
	rosters               int    // how many have been applied
	trusted               bool   // no event has been missed since the last roster
	disagreesSince        millis // since when rosters have disagreed with the rows, with no event; or 0
	registration          wire.Registration
	workers               map[wire.AgentName]workload // those with active work; replaced by each roster
	origins               []*origin                   // by slot
	endedBytes            int                         // of origins
	expiries              alarms
}

// origin is what only a stock hub's events say of a row.
type origin struct {
	connection, rosters     int // as they stood when it was first seen
	prompt, result, failure string
	promptBytes             int
	withheld, ended         bool
}

func (s *stockState) clone() stockState {
	c := *s
	c.workers, c.origins, c.expiries = maps.Clone(s.workers), slices.Clone(s.origins), s.expiries.clone()
	return c
}

func (s *stockState) connect() {
	s.connection++
	s.boot = wire.BootID(stockBootPrefix + strconv.Itoa(s.connection))
	s.baseline, s.trusted, s.disagreesSince = false, false, 0
}

func (s *stockState) forgetHub() { s.seq, s.workers, s.restarted = 0, nil, s.connection+1 }

func (s *stockState) origin(at slot) *origin {
	if int(at) < len(s.origins) {
		return s.origins[at]
	}
	return nil
}

func (s *stockState) setOrigin(at slot, o *origin) {
	if old := s.origin(at); old != o {
		s.endedBytes += o.endedSize() - old.endedSize()
		s.origins = grown(s.origins, at)
		s.origins[at] = o
	}
}

func (o *origin) endedSize() int {
	if o == nil || !o.ended {
		return 0
	}
	return len(o.prompt) + len(o.result) + len(o.failure)
}

// assumeStock lets a source skip the link change before a stock hub's first frame.
func (f *Fleet) assumeStock(namespace wire.Namespace) {
	if !f.link.Stock {
		f.applyLink(Link{State: LinkSyncing, Stock: true})
	}
	f.link.Namespace = namespace
}

func (f *Fleet) applyEvent(e *wire.Event) {
	f.assumeStock(e.Namespace)
	f.clock.sample(e.At)
	f.setJudged()
	f.checkSequence(e.Seq)
	switch {
	case e.Kind == wire.EventRegistered, e.Kind == wire.EventDeregistered:
		f.applyPresence(e)
	case e.DelegationID == nil:
	case e.Kind == wire.EventRequested:
		f.applyRequested(e)
	case e.Kind == wire.EventCompleted && e.Status != "", e.Kind == wire.EventCancelled:
		f.applyEnding(e)
	}
}

func (f *Fleet) checkSequence(seq uint64) {
	s := &f.stock
	switch {
	case !s.baseline && s.seq > 0 && seq <= s.seq:
		f.stockRestarted()
	case s.baseline && seq > s.seq+1:
		f.missedEvents("the hub dropped " + text.Plural(seq-s.seq-1, "event"))
	}
	s.seq, s.baseline, s.disagreesSince = seq, true, 0
}

func (f *Fleet) missedEvents(how string) {
	f.stock.trusted = false
	f.markUnverified()
	f.logGap(how)
}

// stockRestarted ends what was seen on earlier connections: nothing survives a restart.
func (f *Fleet) stockRestarted() {
	f.stock.restarted = f.stock.connection
	for at, row := range f.delegations.all() {
		if row.State.Live() && row.Boot != f.stock.boot {
			f.lose(at, "the hub restarted")
		}
	}
}

// current returns the latest row with an id, unless it is from before the hub's last known restart.
func (f *Fleet) current(id wire.DelegationID) (slot, *Delegation) {
	if at, ok := f.delegations.latest[id]; ok {
		if o := f.stock.origin(at); o != nil && o.connection >= f.stock.restarted {
			return at, f.delegations.rows[at]
		}
	}
	return noSlot, nil
}

func (f *Fleet) newStockRow(e *wire.Event) (wire.Delegation, origin) {
	return wire.Delegation{
		Ref:       wire.Ref{Boot: f.stock.boot, ID: *e.DelegationID, Admission: e.Admission},
		Namespace: e.Namespace, From: e.From, To: e.To,
	}, origin{connection: f.stock.connection, rosters: f.stock.rosters}
}

// supersede deals with an id that has come up again: its earlier attempt must be over.
func (f *Fleet) supersede(at slot, old *Delegation, admission wire.Admission) {
	switch {
	case old == nil:
	case old.Boot != f.stock.boot && admission <= old.Admission:
		f.stockRestarted()
	case old.State.Live():
		f.lose(at, "its id was used again")
	}
}

func (f *Fleet) applyRequested(e *wire.Event) {
	row, o := f.newStockRow(e)
	at, old := f.current(row.ID)
	if old != nil && old.Ref == row.Ref {
		return
	}
	f.supersede(at, old, e.Admission)
	prompt := wire.Text(e.PromptExcerpt)
	row.State, row.Started, row.Deadline, row.Chain, row.Summary = wire.StateRunning, e.At, e.Deadline, e.Chain, wire.Headline(prompt)
	o.prompt, o.promptBytes, o.withheld = excerpt(prompt), wholeLength(prompt), e.PromptExcerpt == nil
	at = f.recordStock(&row, o)
	if !e.Deadline.IsZero() {
		f.stock.expiries.set(at, e.Deadline.Add(sweepGrace).UnixMilli())
	}
}

func (f *Fleet) applyEnding(e *wire.Event) {
	row, o := f.newStockRow(e)
	at, old := f.current(row.ID)
	awaited := old != nil && (old.State.Live() || old.State == wire.StateLost || old.Boot == row.Boot)
	if awaited && old.Admission == e.Admission && old.From == e.From && old.To == e.To {
		row, o = old.Delegation, *f.stock.origin(at)
	} else {
		f.supersede(at, old, e.Admission)
		f.endEarlier(e.To.In(e.Namespace))
	}
	o.result, o.failure, o.ended = excerpt(wire.Text(e.ResultExcerpt)), excerpt(wire.Text(e.Error)), true
	row.State, row.Ended = wire.State(e.Status), e.At
	row.Conclusion = wire.Headline(o.failure)
	if row.Conclusion == "" {
		row.Conclusion = wire.Headline(o.result)
	}
	if e.Kind == wire.EventCancelled {
		row.State, row.Conclusion = wire.StateCancelled, wire.Headline(wire.Text(e.Reason))
		row.CancelledBy = wire.Actor{By: e.By, Reason: excerpt(wire.Text(e.Reason)), At: e.At}
	}
	if e.Kind == wire.EventCancelled || row.State == wire.StateTimeout {
		row.Stop = wire.StopUnconfirmed // the worker was told to stop, and a stock hub never hears back
	}
	f.recordStock(&row, o)
}

func (f *Fleet) recordStock(row *wire.Delegation, o origin) slot {
	at := f.record(row)
	f.stock.setOrigin(at, &o)
	return at
}

func excerpt(text string) string {
	if len(text) <= maxExcerptBytes {
		return text
	}
	return wire.Clip(text, maxExcerptBytes) + "…"
}

func (f *Fleet) loseExpired() {
	f.stock.expiries.ring(f.clock.arrival().UnixMilli(), func(at slot) { f.lose(at, "its deadline passed unseen") })
}
