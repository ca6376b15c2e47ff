package model

import (
	"cmp"
	"strings"
)

// sortKey places a row. Its value is a number or a text, and only that is reversed by a descending sort.
type sortKey struct {
	number float64
	text   string // collated
	name   string // collated; breaks ties before serial does
	serial int64
	at     slot
	branch int32 // in a tree: the place within the family, whose members share the rest of the key
	group  int8  // counts first
}

func (k *sortKey) compare(other *sortKey, descending bool) int {
	var order int
	switch {
	case k.group != other.group:
		return cmp.Compare(k.group, other.group)
	case cmp.Compare(k.number, other.number) != 0:
		order = cmp.Compare(k.number, other.number)
	case k.text != other.text:
		order = strings.Compare(k.text, other.text)
	case k.name != other.name:
		return strings.Compare(k.name, other.name)
	default:
		return cmp.Or(cmp.Compare(k.serial, other.serial), cmp.Compare(k.at, other.at), cmp.Compare(k.branch, other.branch))
	}
	if descending {
		return -order
	}
	return order
}

// maxCollatedBytes bounds a key. Texts that differ only further on are ties.
const maxCollatedBytes = 256

// collated rewrites s so that its bytes sort as people do: w2 before w10, and a before B.
func collated[S ~string](s S) string {
	text := string(s[:min(len(s), maxCollatedBytes)])
	out := make([]byte, 0, maxCollatedBytes)
	for i := 0; i < len(text); {
		end := i
		for end < len(text) && '0' <= text[end] && text[end] <= '9' {
			end++
		}
		if end == i {
			out, i = append(out, lower(text[i])), i+1
			continue
		}
		// A number goes by its length first, written as nines and one smaller digit.
		digits := strings.TrimLeft(text[i:end], "0")
		for range len(digits) / 9 {
			out = append(out, '9')
		}
		out, i = append(append(out, '0'+byte(len(digits)%9)), digits...), end
	}
	return string(out)
}

func lower(c byte) byte {
	if 'A' <= c && c <= 'Z' {
		return c + 'a' - 'A'
	}
	return c
}
