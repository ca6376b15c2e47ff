package notify

import (
	"cmp"
	"maps"
	"sync"
	"time"

	"inflight/internal/config"
	"inflight/model"
	"inflight/model/wire"
)

// endedWindow is how long after its ending a delegation can still fire. It is longer than a loop
// needs attention, and keeps a new rule from reporting the failures of last week.
const endedWindow = 15 * time.Minute

// fleets holds a model of each namespace that a rule covers.
type fleets struct {
	started time.Time

	mu          sync.Mutex // never held while waiting
	byNamespace map[wire.Namespace]*fleet
}

// fleet is one namespace, as its dashboards see it.
type fleet struct {
	*model.Fleet
	namespace wire.Namespace
	started   time.Time // when this hub did
	warmingUp bool      // runtimes have yet to find this hub again

	// By filter. A list follows the fleet at the cost of the rows that change.
	delegationLists map[string]*model.List[wire.Ref, model.Delegation]
	agentLists      map[string]*model.List[wire.AgentKey, model.Agent]
	listedFor       *settings
}

// SnapshotsNeeded returns the namespaces that the hub should give to [Notifier.Restart]. Like that
// and [Notifier.Apply], it may wait for a check of the rules, so it is not for under the hub's lock.
func (n *Notifier) SnapshotsNeeded() (needed []wire.Namespace) {
	n.fleets.mu.Lock()
	defer n.fleets.mu.Unlock()
	for ns, covered := range n.settings.Load().covered {
		if covered && n.fleets.byNamespace[ns] == nil {
			needed = append(needed, ns)
		}
	}
	return needed
}

// Restart replaces what is known of a namespace with a snapshot. [Notifier.Apply] must then get
// every batch of changes after it, for as long as [Notifier.Covers] holds.
func (n *Notifier) Restart(ns wire.Namespace, boot wire.BootID, snapshot wire.Changes) {
	now := wire.At(n.clock.Now())
	snapshot.Now, snapshot.Notes, snapshot.Synced = now, nil, true
	f := &fleet{Fleet: model.New(), namespace: ns, started: n.fleets.started}
	f.Apply(model.Change{At: now, Watching: &wire.Watching{Boot: boot, Namespace: ns, Now: now}})
	f.Apply(model.Change{At: now, Changes: &snapshot})
	n.fleets.mu.Lock()
	defer n.fleets.mu.Unlock()
	if n.Covers(ns) {
		n.fleets.byNamespace[ns] = f
	}
}

// Apply folds in a batch of changes. It keeps the records, but not the slices that hold them.
func (n *Notifier) Apply(ns wire.Namespace, changes wire.Changes) {
	n.fleets.mu.Lock()
	defer n.fleets.mu.Unlock()
	switch f := n.fleets.byNamespace[ns]; {
	case f == nil:
	case changes.Status != nil && changes.Status.MetadataOnly && !f.Status().MetadataOnly:
		delete(n.fleets.byNamespace, ns) // it may hold text that the hub no longer has a row to withdraw
	default:
		changes.Now, changes.Notes = wire.At(n.clock.Now()), nil
		f.Apply(model.Change{At: changes.Now, Changes: &changes})
	}
}

// forgetUncovered drops the models that will miss changes from now on.
func (fs *fleets) forgetUncovered(s *settings) {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	maps.DeleteFunc(fs.byNamespace, func(ns wire.Namespace, _ *fleet) bool { return !s.covered[ns] })
}

func (fs *fleets) visit(now time.Time, s *settings, check func(*fleet)) {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	for _, f := range fs.byNamespace {
		if f.listedFor != s {
			f.listedFor = s
			f.delegationLists = map[string]*model.List[wire.Ref, model.Delegation]{}
			f.agentLists = map[string]*model.List[wire.AgentKey, model.Agent]{}
		}
		f.warmingUp = now.Sub(fs.started) < s.hub.LeaseExpirySecs.Duration()
		f.Tick(now)
		check(f)
	}
}

// matching returns the rows that a rule selects. Of an agent's replicas, the first stands for all.
func (f *fleet) matching(rule config.NotifyRule) (rows []Row) {
	if rule.On == config.OnAgents {
		for _, agent := range listFor(f.agentLists, rule.When, f.Agents).All() {
			rows = append(rows, Row{Agent: &agent})
		}
		return rows
	}
	list := listFor(f.delegationLists, rule.When, f.Delegations)
	for i := range list.Len() {
		d, _ := list.At(i)
		row := Row{Delegation: &d}
		if row.isOver() && f.Now().Sub(d.Ended.Time) > endedWindow {
			break // such rows come last, latest first
		}
		rows = append(rows, row)
	}
	return rows
}

func listFor[K comparable, R model.Row](
	lists map[string]*model.List[K, R], when string, newList func(model.Filter[R], model.Sort) *model.List[K, R],
) *model.List[K, R] {
	if lists[when] == nil {
		filter, _ := model.ParseFilter[R](when) // the configuration has been validated
		lists[when] = newList(filter, model.Sort{})
	}
	return lists[when]
}

// current returns a row as it is now, or false if the hub no longer has it.
func (f *fleet) current(row Row) (Row, bool) {
	if row.Delegation != nil {
		d, found := f.Delegation(row.Delegation.Ref)
		return Row{Delegation: &d}, found
	}
	replicas := f.Replicas(row.Agent.Name)
	if len(replicas) == 0 {
		return Row{}, false
	}
	return Row{Agent: &replicas[len(replicas)-1]}, true
}

// isCutOffByHub reports whether a row's runtime is away only because the hub is stopping, or has
// just started. Such a row neither fires nor resolves, or each restart would page for the whole fleet.
func (f *fleet) isCutOffByHub(row Row) bool {
	var away bool
	var lastSeen wire.Time
	if d := row.Delegation; d != nil {
		away, lastSeen = d.State.Live() && !cmp.Or(d.WorkerAwayUntil, d.InitiatorAwayUntil).IsZero(), d.Started
	} else {
		away, lastSeen = !row.Agent.Online, row.Agent.Since
	}
	return away && (f.Status().Draining || f.warmingUp && lastSeen.Before(f.started.Truncate(time.Millisecond)))
}
