package model

import (
	"slices"

	"inflight/model/wire"
)

// tree ranks delegations by family: a listed row with no listed parent, and everything under it.
// A change takes apart the families that it touches, and regrow puts them together again.
type tree struct {
	delegations *delegations
	order       *ranking
	lift        bool // a family goes by its first member in the order, not by its root
	nodes       []treeNode
	changed     []slot
	loose       []slot // listed, and out of the order until regrow
	family      []slot
}

type treeNode struct {
	key         sortKey
	ref, parent wire.Ref
	root, next  slot // its family, in order; set while it is ranked
	depth       int32
	listed      bool
	last        bool
}

func (t *tree) update(at slot, key sortKey, listed bool) {
	t.nodes = grown(t.nodes, at)
	node := &t.nodes[at]
	var ref, parent wire.Ref
	if listed {
		row := t.delegations.rows[at]
		ref, parent = row.Ref, membershipsOf(row).parent
	}
	if node.listed == listed && node.key == key && node.ref == ref && node.parent == parent {
		return
	}
	t.takeApart(at)
	*node = (treeNode{key: key, ref: ref, parent: parent, listed: listed})
	if listed {
		t.changed = append(t.changed, at)
	}
}

func (t *tree) takeApart(member slot) {
	if !t.order.has(member) {
		return
	}
	for at := t.nodes[member].root; at != noSlot; at = t.nodes[at].next {
		t.order.remove(at)
		t.loose = append(t.loose, at)
	}
}

func (t *tree) listed(at slot) bool { return at >= 0 && int(at) < len(t.nodes) && t.nodes[at].listed }

func (t *tree) parentOf(at slot) slot {
	if ref := t.nodes[at].parent; ref != (wire.Ref{}) {
		if parent, _ := t.delegations.find(ref); t.listed(parent) {
			return parent
		}
	}
	return noSlot
}

func (t *tree) regrow() {
	for _, at := range t.changed {
		t.takeApart(t.parentOf(at))
		for _, child := range t.delegations.byParent[t.nodes[at].ref] {
			t.takeApart(child)
		}
	}
	t.loose = append(t.loose, t.changed...)
	for _, at := range t.loose {
		if t.listed(at) && t.parentOf(at) == noSlot && !t.order.has(at) {
			t.plant(at)
		}
	}
	t.changed, t.loose = t.changed[:0], t.loose[:0]
}

func (t *tree) compare(a, b slot) int {
	return t.nodes[a].key.compare(&t.nodes[b].key, t.order.descending)
}

func (t *tree) plant(root slot) {
	t.family = t.family[:0]
	t.walk(root, 0, false)
	key := t.nodes[root].key
	if t.lift {
		key = t.nodes[slices.MinFunc(t.family, t.compare)].key
	}
	for i, at := range t.family {
		t.nodes[at].root, t.nodes[at].next = root, noSlot
		if i > 0 {
			t.nodes[t.family[i-1]].next = at
		}
		key.branch = int32(i)
		t.order.put(at, key)
	}
}

func (t *tree) walk(at slot, depth int32, last bool) {
	t.nodes[at].depth, t.nodes[at].last = depth, last
	t.family = append(t.family, at)
	var children []slot
	for _, child := range t.delegations.byParent[t.nodes[at].ref] {
		if t.listed(child) {
			children = append(children, child)
		}
	}
	slices.SortFunc(children, t.compare)
	for i, child := range children {
		t.walk(child, depth+1, i == len(children)-1)
	}
}
