package model

import (
	"inflight/internal/query"
	"inflight/model/wire"
)

// Sort orders a list by the value of a filter field, such as "age" or "to". Rows that lack the
// value come last either way, and ties never change places. The zero Sort, like an unknown field,
// gives the list's default order.
type Sort struct {
	By         string
	Descending bool
}

// List is a filtered, sorted view of a fleet's rows of type R, whose identities are of type K.
//
// It follows the fleet by itself, also through a restore, and needs no closing. It catches up when
// it is read, at the cost of the rows that changed, so a list that is not on screen costs nothing.
type List[K comparable, R Row] struct {
	fleet  *Fleet
	source source[K, R]
	filter Filter[R]
	key    func(*R) sortKey
	tree   *tree // nil when flat

	order             ranking
	rechecks          alarms // when the clock alone may move a row in or out
	built             bool
	restores, version uint64
	now               millis
	step              int64
	visited           []uint64 // by slot: the pass that last looked at it
	pass              uint64
	scratch           R
}

// source is how a list gets at one kind of row.
type source[K comparable, R any] struct {
	store   *store[R]
	find    func(K) (slot, *R)
	show    func(*R) R
	measure func(*R) R // adds what filters and sorts need beyond the stored row; may be nil
	stepped bool       // rows change with each step of the statistics
}

func newList[K comparable, R Row](f *Fleet, from source[K, R], filter Filter[R], by Sort) *List[K, R] {
	l := &List[K, R]{fleet: f, source: from, filter: filter}
	l.key, l.order.descending = kindOf[R]().keyFor(by)
	return l
}

// Delegations lists delegations. The default order is those that need attention, the gravest and
// oldest first; then live ones, newest first; then queued ones, in line; then ended ones, latest first.
func (f *Fleet) Delegations(filter Filter[Delegation], by Sort) *List[wire.Ref, Delegation] {
	d := &f.delegations
	return newList(f, source[wire.Ref, Delegation]{store: &d.store, find: d.find, show: f.showDelegation}, filter, by)
}

// DelegationTree is [Fleet.Delegations] with each row under its parent, where that is listed too.
// In the default order a family takes the place of its most urgent member.
func (f *Fleet) DelegationTree(filter Filter[Delegation], by Sort) *List[wire.Ref, Delegation] {
	l := f.Delegations(filter, by)
	l.tree = &tree{delegations: &f.delegations, order: &l.order, lift: by.By == ""}
	return l
}

// Agents lists agents. The default order is those that need attention or are away with work,
// then workers, primaries, observers and offline ones, each by name.
func (f *Fleet) Agents(filter Filter[Agent], by Sort) *List[wire.AgentKey, Agent] {
	from := source[wire.AgentKey, Agent]{store: &f.agents.store, find: f.agents.find, show: f.showAgent}
	if filter.matcher != nil && filter.matcher.Timed() || agentKind.reader.Quantity[query.Name(by.By)] != nil {
		from.measure, from.stepped = f.measureAgent, true
	}
	return newList(f, from, filter, by)
}

// Plugins lists each location of each connected worker. The default order is failed, degraded and
// activating ones, then the rest, each by name.
func (f *Fleet) Plugins(filter Filter[PluginRow], by Sort) *List[PluginKey, PluginRow] {
	return newList(f, source[PluginKey, PluginRow]{store: &f.plugins.store, find: f.plugins.find, show: f.showPlugins, measure: f.showPlugins}, filter, by)
}

// Events lists events, by default oldest first. Gaps pass every filter that parsed, since what
// is missing might have.
func (f *Fleet) Events(filter Filter[Event], by Sort) *List[EventSeq, Event] {
	filter.always = func(e *Event) bool { return e.Kind == EventGap }
	return newList(f, source[EventSeq, Event]{store: &f.events.store, find: f.events.find, show: func(e *Event) Event { return *e }}, filter, by)
}

// Len returns how many rows pass the filter.
func (l *List[K, R]) Len() int {
	l.catchUp()
	return l.order.size
}

// At returns the row at a position, or false when there is none.
func (l *List[K, R]) At(position int) (row R, ok bool) {
	if position < 0 || position >= l.Len() {
		return row, false
	}
	return l.show(l.order.slotAt(position)), true
}

// Window returns up to count rows from a position on.
func (l *List[K, R]) Window(from, count int) []R {
	from = max(from, 0)
	rows := make([]R, max(min(count, l.Len()-from), 0))
	for i := range rows {
		rows[i] = l.show(l.order.slotAt(from + i))
	}
	return rows
}

// All returns every row.
func (l *List[K, R]) All() []R { return l.Window(0, l.Len()) }

// Index returns the position of the row with this identity, or false when it is not listed.
func (l *List[K, R]) Index(key K) (position int, ok bool) {
	l.catchUp()
	if at, _ := l.source.find(key); l.order.has(at) {
		return l.order.position(at), true
	}
	return 0, false
}

func (l *List[K, R]) show(at slot) R {
	row := l.source.show(l.source.store.rows[at])
	if l.tree != nil {
		if d, ok := any(&row).(*Delegation); ok {
			d.Depth, d.Last = int(l.tree.nodes[at].depth), l.tree.nodes[at].last
		}
	}
	return row
}

func (l *List[K, R]) catchUp() {
	f, rows := l.fleet, l.source.store
	before, step := l.now, f.judged/stepMillis
	l.now = f.Now().UnixMilli()
	l.pass++
	rewound := l.now < before && l.filter.matcher != nil && l.filter.matcher.Timed()
	if !l.built || l.restores != f.restores || rows.version-l.version > journalSize || rewound || l.source.stepped && step != l.step {
		l.rebuild()
	} else {
		for ; l.version < rows.version; l.version++ {
			l.revisit(rows.journal[l.version%journalSize])
		}
		l.rechecks.ring(l.now, l.revisit)
	}
	if l.tree != nil {
		l.tree.regrow()
	}
	l.built, l.restores, l.version, l.step = true, f.restores, rows.version, step
}

func (l *List[K, R]) rebuild() {
	slots := len(l.source.store.rows)
	l.rechecks, l.order = alarms{}, ranking{descending: l.order.descending, keys: make([]sortKey, slots)}
	if l.tree != nil {
		l.tree.nodes = make([]treeNode, slots)
	}
	for at := range l.source.store.all() {
		l.revisit(at)
	}
}

func (l *List[K, R]) revisit(at slot) {
	l.visited = grown(l.visited, at)
	if l.visited[at] == l.pass {
		return
	}
	l.visited[at] = l.pass
	switch key, listed := l.place(at); {
	case l.tree != nil:
		l.tree.update(at, key, listed)
	case listed:
		l.order.put(at, key)
	default:
		l.order.remove(at)
	}
}

// place returns a slot's key if it belongs in the list, and sets when to look at it again.
func (l *List[K, R]) place(at slot) (key sortKey, listed bool) {
	row := l.source.store.rows[at]
	if row == nil {
		l.rechecks.set(at, never)
		return key, false
	}
	if l.source.measure != nil {
		l.scratch = l.source.measure(row)
		row = &l.scratch
	}
	if l.filter.matcher != nil {
		l.rechecks.set(at, l.filter.matcher.Until(row, l.now))
	}
	listed = l.filter.match(row, l.now)
	if listed {
		key = l.key(row)
		key.at = at
	}
	return key, listed
}
