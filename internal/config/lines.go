package config

import (
	"sort"

	"github.com/pelletier/go-toml/v2/unstable"
)

// maxDepth is deeper than any key that is read. Below it a value has the line of its table.
const maxDepth = 8

// lineIndex finds the line of every table, key and array element in valid TOML.
type lineIndex struct {
	lines  map[string]int // by place id
	tables map[string]int // how many elements each array of tables has so far
	breaks []int          // offsets of the line breaks
}

func indexLines(content string) map[string]int {
	x := lineIndex{lines: map[string]int{}, tables: map[string]int{}}
	for offset := range len(content) {
		if content[offset] == '\n' {
			x.breaks = append(x.breaks, offset)
		}
	}
	var parser unstable.Parser
	parser.Reset([]byte(content))
	var table place
	for parser.NextExpression() {
		if node := parser.Expression(); node.Kind == unstable.KeyValue {
			x.value(x.key(table, node), node.Value())
		} else {
			table = x.key(nil, node)
		}
	}
	return x.lines
}

// key follows a dotted key or a table header from parent, and returns the place that it names.
func (x *lineIndex) key(parent place, node *unstable.Node) place {
	for parts := node.Key(); parts.Next() && len(parent) < maxDepth; {
		parent = parent.key(string(parts.Node().Data))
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
		x.lines[id] = sort.SearchInts(x.breaks, int(node.Raw.Offset)) + 1
	}
}
