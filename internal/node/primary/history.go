package primary

import (
	"crypto/rand"
	"encoding/hex"
	"slices"

	"github.com/jonboulle/clockwork"

	"inflight/internal/transport/hubclient"
	"inflight/model/wire"
)

const (
	maxEntries      = 4096     // live ones included
	maxEndingBytes  = 16 << 20 // ids, assignees, results and errors
	maxRequestBytes = 16 << 20 // kept apart, so that prompts displace no result
)

// delegation is one attempt that this runtime initiated.
type delegation struct {
	handle     wire.Handle
	ref        wire.Ref
	assignedTo wire.AgentID
	parent     *parent       // nil for a root
	connection uint64        // tells a repeated ack from a restarted hub's
	over       chan struct{} // closed once outcome or lost is set

	detached bool
	ended    bool
	expiry   clockwork.Timer // nil for detached work, whose ending has no fixed time
	outcome  wire.Outcome
	lost     error // why it has no outcome, and never will

	request *wire.Request // nil once displaced
}

func (d *delegation) live() bool { return !d.ended }

func (d *delegation) endingBytes() int {
	return len(d.ref.ID) + len(d.assignedTo) + len(wire.Text(d.outcome.Result)) + len(wire.Text(d.outcome.Error))
}

func requestBytes(r *wire.Request) int {
	return len(r.Prompt) + len(r.Target.String()) + len(r.Profile) + len(r.Location)
}

// history holds every delegation that has a handle. The primary's lock guards it, and its entries.
type history struct {
	byHandle map[wire.Handle]*delegation
	byRef    map[wire.Ref]*delegation // the latest, where a stock hub has reused a name
	live     map[wire.Attempt]*delegation

	detached  []*delegation // the live ones, oldest first
	heldBytes int           // that the live ones take in x/reattach

	ended        []*delegation // in the order of their endings
	endingBytes  int
	requests     []*delegation // those that still have theirs, oldest first
	requestBytes int
}

func newHistory() history {
	return history{
		byHandle: map[wire.Handle]*delegation{},
		byRef:    map[wire.Ref]*delegation{},
		live:     map[wire.Attempt]*delegation{},
	}
}

// makeRoom reports whether one more live attempt fits. The fleet may hold far more detached work than
// a runtime can follow, and that work needs no runtime, so the oldest of it gives up its handle.
func (h *history) makeRoom(bytes int) bool {
	for len(h.live) >= maxEntries || h.heldBytes+bytes > hubclient.MaxHeldBytes && bytes > 0 {
		if len(h.detached) == 0 {
			return false
		}
		h.lose(h.detached[0], errDisplaced)
	}
	return true
}

func (h *history) add(d *delegation) {
	h.heldBytes += hubclient.HeldBytes(d.ref)
	if d.detached {
		h.detached = append(h.detached, d)
	}
	h.byHandle[d.handle], h.byRef[d.ref], h.live[d.ref.Attempt()] = d, d, d
	h.requests = append(h.requests, d)
	for h.requestBytes += requestBytes(d.request); h.requestBytes > maxRequestBytes; {
		h.dropRequest(h.requests[0])
	}
	h.evict()
}

func (h *history) end(d *delegation, outcome wire.Outcome) {
	d.outcome = outcome
	h.retire(d)
}

func (h *history) lose(d *delegation, why error) {
	d.lost = why
	h.retire(d)
}

func (h *history) retire(d *delegation) {
	d.ended = true
	if d.detached {
		h.detached = without(h.detached, d)
	} else {
		d.expiry.Stop()
	}
	h.heldBytes -= hubclient.HeldBytes(d.ref)
	close(d.over)
	delete(h.live, d.ref.Attempt())
	h.ended = append(h.ended, d)
	h.endingBytes += d.endingBytes()
	h.evict()
}

func (h *history) evict() {
	for len(h.ended) > 0 && (len(h.byHandle) > maxEntries || h.endingBytes > maxEndingBytes) {
		d := h.ended[0]
		h.ended[0], h.ended = nil, h.ended[1:]
		h.endingBytes -= d.endingBytes()
		h.dropRequest(d)
		delete(h.byHandle, d.handle)
		if h.byRef[d.ref] == d {
			delete(h.byRef, d.ref)
		}
	}
}

func (h *history) dropRequest(d *delegation) {
	if d.request != nil {
		h.requestBytes -= requestBytes(d.request)
		h.requests, d.request = without(h.requests, d), nil
	}
}

func without(list []*delegation, d *delegation) []*delegation {
	return slices.DeleteFunc(list, func(other *delegation) bool { return other == d })
}

// find returns the attempt that ref names. Admission 0 means the id's live attempt, for callers
// that a stock hub has told nothing more.
func (h *history) find(ref wire.Ref) *delegation {
	if ref.Admission != 0 {
		return h.byRef[ref]
	}
	for _, d := range h.live {
		if d.ref.ID == ref.ID && d.ref.Boot == ref.Boot {
			return d
		}
	}
	return nil
}

// newSecret returns a handle or a token: 32 random bytes in lowercase hex.
func newSecret[S ~string]() S {
	var random [32]byte
	_, _ = rand.Read(random[:]) // it never fails
	return S(hex.EncodeToString(random[:]))
}
