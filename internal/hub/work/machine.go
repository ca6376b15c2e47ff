package work

import (
	"time"

	"inflight/internal/config"
	"inflight/internal/hub/route"
	"inflight/internal/transport/peerwire"
	"inflight/model/wire"
)

// Bounds on what a machine holds. docs/reference/limits.md lists them with their policies.
const (
	MaxRecent      = 2000
	maxRecentBytes = 32 << 20
	maxSettling    = 1024 // for each worker, beyond its capacity
	maxRetries     = 16
	maxActs        = 32
	maxReasonBytes = 1024
	maxQueuedBytes = 512 << 20 // of prompts, in the whole hub
	maxLines       = 1024      // of the queue: for each worker's name, and for all label selectors
)

// Host is what a [Machine] asks of the hub around it. Its methods must not call the machine's commands.
// A *Record is valid until the next command.
type Host interface {
	// HasRoom reports whether a connection's outbound queue can take so many more bytes.
	HasRoom(to wire.Registration, bytes int) bool
	// Changed follows every change to a record. The pointer is the same for the life of an attempt.
	Changed(*Record)
	// LoadChanged follows a change to how much work a connected worker has.
	LoadChanged(wire.AgentKey)
	// Admitted, Assigned and Ended mark the steps of an attempt's life. One that ends in the queue is never Assigned.
	Admitted(*Record)
	Assigned(*Record)
	Ended(*Record, Ending)
}

// Rules are the settings that a namespace's work goes by. They may change while it runs.
type Rules struct {
	config.Policy
	Roster map[wire.AgentName]wire.AgentType // the configured identities

	MaxDeadline     time.Duration
	DefaultDeadline time.Duration // for detached work that names none
	MaxQueueWait    time.Duration
	MaxHold         time.Duration // for one hold of detached work
	Grace           time.Duration // how long a runtime may be away; 0 ends its work with its connection
	Heartbeat       time.Duration
	ExcerptBytes    int
}

// Capacity is shared by the machines of one hub, whose limits cover them all.
type Capacity struct {
	MaxInFlight, MaxQueued int

	inFlight, queued, queuedBytes int
}

// InFlight returns how many delegations have a worker.
func (c *Capacity) InFlight() int { return c.inFlight }

func (c *Capacity) full() bool { return c.inFlight >= c.MaxInFlight }

// Options are what stays fixed for the life of a [Machine].
type Options struct {
	Namespace wire.Namespace
	Boot      wire.BootID
	Salt      string         // a secret of this boot, for fingerprints under metadata_only
	Admission wire.Admission // the highest that may have been used
	Stored    bool           // there is a store; without one no frame ever waits
	Store     peerwire.StoreID
	Epoch     peerwire.Epoch
	Capacity  *Capacity
	Host      Host
}

// Machine is the work of one namespace. It is not safe for concurrent use.
type Machine struct {
	Options
	rules    Rules
	now      time.Time // of the command that is running
	draining bool
	shutDown bool

	live        map[wire.DelegationID]*entry
	attempts    map[wire.Admission]*entry   // the live ones, the recent endings, and endings that something still needs
	descendants map[wire.Admission]entrySet // the live ones of each attempt
	byKey       map[spawnKey]*entry
	recent      recent
	queue       queue
	edits       edits

	peers      map[*Peer]struct{} // connected or away
	owners     map[owner]*Peer    // those that have proved who they are
	workers    route.Index[*Peer]
	online     map[wire.AgentName]int
	lastLabels map[wire.AgentName]wire.Labels // of each worker that has connected since the boot

	journal journal
	calls   wire.CallID
}

// New returns a machine with no work. [Machine.Recover] gives it what a store has.
func New(o Options, rules Rules) *Machine {
	return &Machine{
		Options:     o,
		rules:       rules,
		live:        map[wire.DelegationID]*entry{},
		attempts:    map[wire.Admission]*entry{},
		descendants: map[wire.Admission]entrySet{},
		byKey:       map[spawnKey]*entry{},
		queue:       newQueue(),
		peers:       map[*Peer]struct{}{},
		owners:      map[owner]*Peer{},
		online:      map[wire.AgentName]int{},
		lastLabels:  map[wire.AgentName]wire.Labels{},
	}
}

// begin starts a command. Defer what it returns, which gives queued work any slot that the command freed.
func (m *Machine) begin(now time.Time) (finish func()) {
	m.now = now
	return m.dispatch
}

// stamp returns the time of the command, as records have it.
func (m *Machine) stamp() wire.Time { return wire.At(m.now) }

// SetRules puts new settings into force. Work that waits for an identity that is gone ends at once.
func (m *Machine) SetRules(now time.Time, rules Rules) {
	defer m.begin(now)()
	was := m.rules
	m.rules = rules
	if rules.MetadataOnly && !was.MetadataOnly {
		m.withholdAll()
	}
	for _, p := range m.awayPeers() {
		if rules.Roster[p.row.Name] != p.row.Type {
			m.giveUpOn(p)
		}
	}
	for name := range m.lastLabels {
		if rules.Roster[name] != wire.Worker {
			delete(m.lastLabels, name)
		}
	}
	m.endQueuedForUnknownWorkers()
	m.queue.rescan = true
}

// Drain refuses new work from now on, and leaves queued work in the queue.
func (m *Machine) Drain() { m.draining = true }

// Perishable counts the running delegations that the next hub could not resume, which a drain waits for.
func (m *Machine) Perishable() (count int) {
	for p := range m.peers {
		for e := range p.serving {
			if p.connected && !m.outlivesHub(e) {
				count++
			}
		}
	}
	return count
}

// ShutDown ends the work that the next hub could not take up, and leaves the rest as it is.
func (m *Machine) ShutDown(now time.Time) {
	defer m.begin(now)()
	m.draining, m.shutDown = true, true
	for _, e := range m.liveWhere(func(e *entry) bool { return !m.outlivesHub(e) }) {
		m.end(e, endedByHub(wire.TargetDisconnected, TextShuttingDown))
	}
}

func (m *Machine) outlivesHub(e *entry) bool {
	stored := m.Durable() || e.storedOpen
	return stored && (e.Queued || e.worker.grace > 0) && (e.Detached || e.initiator.grace > 0)
}

func (m *Machine) excerpt(text string) string { return wire.Truncate(text, m.rules.ExcerptBytes) }
