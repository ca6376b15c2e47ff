package config

import (
	"sort"

	"github.com/pelletier/go-toml/v2/unstable"
)

// maxDepth is deeper than any key that is read. Below it a value has the line of its table.
const maxDepth = 8

// maxTableKeys bounds the time that decoding takes, which grows with the square of a table's keys.
const maxTableKeys = 5000

// lineIndex finds the line of every table, key and array element, as far as the TOML is valid.
type lineIndex struct {
	lines   map[string]int // by place id
	tables  map[string]int // how many elements each array of tables has so far
	keys    map[string]int // how many keys each table has so far
	crowded int            // the line on which a table passed maxTableKeys, or 0
	breaks  []int          // offsets of the line breaks
}

func indexLines(content string) *lineIndex {
	x := &lineIndex{keys: map[string]int{}, lines: map[string]int{}, tables: map[string]int{}}
	for offset := range len(content) {
		if content[offset] == '\n' {
			x.breaks = append(x.breaks, offset)
		}
	}
	var parser unstable.Parser
	parser.Reset([]byte(content))
	var table place
	for x.crowded == 0 && parser.NextExpression() {
		if node := parser.Expression(); node.Kind == unstable.KeyValue {
			x.value(x.key(table, node), node.Value())
		} else {
			table = x.key(nil, node)
		}
	}
	return x
}

// key follows a dotted key or a table header from parent, and returns the place that it names.
func (x *lineIndex) key(parent place, node *unstable.Node) place {
	for parts := node.Key(); parts.Next(); {
		child := parent.key(string(parts.Node().Data))
		if x.lines[child.id()] == 0 {
			x.countKey(parent, parts.Node())
		}
		if len(parent) >= maxDepth {
			break
		}
		parent = child
		x.note(parent, parts.Node())
		if node.Kind == unstable.ArrayTable && parts.IsLast() {
			x.tables[parent.id()]++
		}
		if count := x.tables[parent.id()]; count > 0 {
			parent = parent.index(count - 1)
			x.note(parent, parts.Node())
		}
	}
	return parent
}

func (x *lineIndex) value(where place, node *unstable.Node) {
	for i, children := 0, node.Children(); children.Next() && len(where) < maxDepth; i++ {
		if child := children.Node(); node.Kind == unstable.InlineTable {
			x.value(x.key(where, child), child.Value())
		} else {
			x.note(where.index(i), child)
			x.value(where.index(i), child)
		}
	}
}

func (x *lineIndex) note(where place, node *unstable.Node) {
	if id := where.id(); x.lines[id] == 0 && node.Raw.Length > 0 {
		x.lines[id] = x.lineOf(node)
	}
}

func (x *lineIndex) countKey(table place, key *unstable.Node) {
	x.keys[table.id()]++
	if x.keys[table.id()] > maxTableKeys && x.crowded == 0 {
		x.crowded = x.lineOf(key)
	}
}

func (x *lineIndex) lineOf(node *unstable.Node) int {
	return sort.SearchInts(x.breaks, int(node.Raw.Offset)) + 1
}
