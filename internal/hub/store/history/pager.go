package history

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"inflight/internal/hub/store"
	"inflight/model/wire"
)

const (
	defaultLimit = 100
	maxLimit     = 1000
	maxPageBytes = wire.MaxFrameBytes * 3 / 4
)

// Pager fills one page. A cursor is a place in the order of rows, so a page stays right while rows
// come and go: "v1.412" is everything below admission, or note, 412.
type Pager struct {
	query        wire.HistoryQuery
	since, until int64 // in milliseconds
	below        int64
	afterAgent   wire.AgentID
	rows, bytes  int
	last         int64
	page         wire.HistoryPage
}

const cursorPrefix = "v1."

func badQuery(cause error) error { return fmt.Errorf("%w: %w", store.ErrBadQuery, cause) }

// NewPager checks a query, and starts its page.
func NewPager(q wire.HistoryQuery) (*Pager, error) {
	p := &Pager{query: q, since: math.MinInt64, until: math.MaxInt64, below: math.MaxInt64}
	if !q.Since.IsZero() {
		p.since = q.Since.UnixMilli()
	}
	if !q.Until.IsZero() {
		p.until = q.Until.UnixMilli()
	}
	switch {
	case q.View != "" && q.View != wire.HistoryStats && q.View != wire.HistoryNotes:
		return nil, fmt.Errorf("%w: there is no view %q; use stats, notes or none", store.ErrBadQuery, wire.Clip(string(q.View), 64))
	case q.Limit < 0:
		return nil, fmt.Errorf("%w: the limit is negative", store.ErrBadQuery)
	case p.since > p.until:
		return nil, fmt.Errorf("%w: since is later than until", store.ErrBadQuery)
	case q.Limit == 0 && q.View != wire.HistoryStats:
		p.query.Limit = defaultLimit
	case q.Limit == 0, q.Limit > maxLimit:
		p.query.Limit = maxLimit
	}
	if q.Cursor == "" {
		return p, nil
	}
	place, ok := strings.CutPrefix(string(q.Cursor), cursorPrefix)
	if q.View == wire.HistoryStats {
		p.afterAgent = wire.AgentID(place)
	} else {
		p.below, _ = strconv.ParseInt(place, 10, 64) // 0 if it is not a number
		ok = ok && p.below >= 1
	}
	if !ok {
		return nil, fmt.Errorf("%w: the cursor is not one that history gave; start again from the first page", store.ErrBadQuery)
	}
	return p, nil
}

// Page returns what has been added.
func (p *Pager) Page() wire.HistoryPage { return p.page }

// Below returns the place that the page starts under.
func (p *Pager) Below() int64 { return p.below }

// Limit returns the most rows that the page takes.
func (p *Pager) Limit() int { return p.query.Limit }

// Range returns the query's times in Unix milliseconds: at or after since, and before until.
func (p *Pager) Range() (since, until int64) { return p.since, p.until }

func (p *Pager) inRange(t wire.Time) bool {
	if t.IsZero() {
		return p.query.Since.IsZero() && p.query.Until.IsZero()
	}
	return p.since <= t.UnixMilli() && t.UnixMilli() < p.until
}

// ContinueBelow ends the page, and has the next one start under place.
func (p *Pager) ContinueBelow(place int64) {
	p.page.Next = wire.Cursor(cursorPrefix + strconv.FormatInt(place, 10))
}

// take appends row to a page's rows if there is room. The first always has room, so paging always moves on.
func take[T any](p *Pager, rows *[]T, row T) bool {
	encoded, _ := wire.Marshal(row) // it was read from JSON, or will be sent as JSON anyway
	if p.rows > 0 && (p.rows == p.query.Limit || p.bytes+len(encoded) > maxPageBytes) {
		return false
	}
	p.rows, p.bytes, *rows = p.rows+1, p.bytes+len(encoded)+1, append(*rows, row)
	return true
}

// AddDelegation reports whether the row had room. If not, the page is complete.
func (p *Pager) AddDelegation(row wire.Delegation) bool {
	return p.advance(take(p, &p.page.Delegations, row), int64(row.Admission))
}

// AddNote reports whether the note had room. If not, the page is complete.
func (p *Pager) AddNote(note wire.Note, place int64) bool {
	return p.advance(take(p, &p.page.Notes, note), place)
}

func (p *Pager) advance(taken bool, place int64) bool {
	if taken {
		p.last = place
	} else {
		p.ContinueBelow(p.last)
	}
	return taken
}

// AddStats fills the page, in the order of agents' names.
func (p *Pager) AddStats(totals Tally) {
	for _, stats := range totals.sorted() {
		if p.query.Cursor != "" && stats.Agent <= p.afterAgent {
			continue
		}
		if !take(p, &p.page.Stats, stats) {
			p.page.Next = wire.Cursor(cursorPrefix + p.page.Stats[p.rows-1].Agent)
			return
		}
	}
}
