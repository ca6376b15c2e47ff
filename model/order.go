package model

import (
	"cmp"
	"strings"
)

// sortKey places a row. Fields count in order; only the value is reversed by a descending sort.
type sortKey struct {
	number float64 // the value
	text   string  // the value
	name   string
	serial int64
	at     slot
	branch int32 // in a tree: the place within the family, whose members share the rest of the key
	group  int8  // counts first
}

func (a *sortKey) compare(b *sortKey, descending bool) int {
	if a.group != b.group {
		return int(a.group) - int(b.group)
	}
	order := cmp.Compare(a.number, b.number)
	if order == 0 {
		order = naturally(a.text, b.text)
	}
	if descending {
		order = -order
	}
	if order == 0 {
		order = naturally(a.name, b.name)
	}
	if order != 0 {
		return order
	}
	return cmp.Or(cmp.Compare(a.serial, b.serial), cmp.Compare(a.at, b.at), cmp.Compare(a.branch, b.branch))
}

// naturally orders text as people do: w2 before w10, and a before B.
func naturally(a, b string) int {
	if a == b {
		return 0
	}
	i, j := 0, 0
	for i < len(a) && j < len(b) {
		if isDigit(a[i]) && isDigit(b[j]) {
			var x, y string
			x, i = digitsAt(a, i)
			y, j = digitsAt(b, j)
			if order := cmp.Or(len(x)-len(y), strings.Compare(x, y)); order != 0 {
				return order
			}
			continue
		}
		if x, y := lower(a[i]), lower(b[j]); x != y {
			return int(x) - int(y)
		}
		i, j = i+1, j+1
	}
	return cmp.Or((len(a)-i)-(len(b)-j), strings.Compare(a, b))
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func lower(c byte) byte {
	if 'A' <= c && c <= 'Z' {
		return c + 'a' - 'A'
	}
	return c
}

// digitsAt returns the number that starts at i, without leading zeros, and where it ends.
func digitsAt(s string, i int) (digits string, end int) {
	for i < len(s) && s[i] == '0' {
		i++
	}
	for end = i; end < len(s) && isDigit(s[end]); {
		end++
	}
	return s[i:end], end
}
