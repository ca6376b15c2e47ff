package model

import (
	"cmp"
	"encoding/binary"
	"math"
	"strings"
)

// sortKey places a row. Its value is held as two words, so that most comparisons follow no pointer.
// Only the value is reversed by a descending sort.
type sortKey struct {
	high, low uint64 // the value: a number, or the head of a collated text
	serial    int64
	at        slot
	branch    int32  // in a tree: the place within the family, whose members share the rest of the key
	group     int8   // counts first
	rest      string // of the collated text
	name      string // collated; breaks ties before serial does
}

func (k *sortKey) setNumber(n float64) {
	k.high = math.Float64bits(n)
	if n < 0 {
		k.high = ^k.high
	} else {
		k.high |= 1 << 63
	}
}

func (k *sortKey) setText(text string) {
	var buffer [64]byte
	whole := appendCollated(buffer[:0], text)
	var head [16]byte
	k.rest = string(whole[copy(head[:], whole):])
	k.high, k.low = binary.BigEndian.Uint64(head[:8]), binary.BigEndian.Uint64(head[8:])
}

func (k *sortKey) compare(other *sortKey, descending bool) int {
	var order int
	switch {
	case k.group != other.group:
		return int(k.group) - int(other.group)
	case k.high != other.high:
		order = cmp.Compare(k.high, other.high)
	case k.low != other.low:
		order = cmp.Compare(k.low, other.low)
	case k.rest != other.rest:
		order = strings.Compare(k.rest, other.rest)
	case k.name != other.name:
		return strings.Compare(k.name, other.name)
	case k.serial != other.serial:
		return cmp.Compare(k.serial, other.serial)
	default:
		return cmp.Or(cmp.Compare(k.at, other.at), cmp.Compare(k.branch, other.branch))
	}
	if descending {
		return -order
	}
	return order
}

// maxCollatedBytes bounds a key. Texts that differ only further on are ties.
const maxCollatedBytes = 256

// appendCollated writes text so that its bytes sort as people do: w2 before w10, and a before B.
func appendCollated(out []byte, text string) []byte {
	text = text[:min(len(text), maxCollatedBytes)]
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
	return out
}

func collated[S ~string](text S) string {
	var buffer [64]byte
	return string(appendCollated(buffer[:0], string(text)))
}

func lower(c byte) byte {
	if 'A' <= c && c <= 'Z' {
		return c + 'a' - 'A'
	}
	return c
}
