package sqlite

import (
	"database/sql"
	"encoding/binary"
	"errors"
	"math"

	"inflight/internal/query"
	"inflight/model/wire"
)

// A block sums up 256 consecutive keys, so that a search can pass over those that hold no match.
// It stands in for an index on each column and for a full-text index, at a small part of their cost
// to a write. It may claim too much and never too little. Its layout and hashes are part of the format.
type block struct {
	id        blockID
	unsettled []byte // a bit for each row that may still change; such rows are not in the summary
	summary   []byte // the least and greatest of each measure, then a Bloom filter of texts

	added [len(textColumns)]string // by the last row, since neighbours share most of their values
}

type blockID int64

const (
	blockBits    = 8
	blockKeys    = 1 << blockBits
	boundsBytes  = int(measures) * 16
	filterBytes  = 16000 // a block fills a page
	summaryBytes = boundsBytes + filterBytes
)

func (k key) block() blockID  { return blockID(k >> blockBits) }
func (id blockID) first() key { return key(id) << blockBits }
func (id blockID) last() key  { return id.first() + blockKeys - 1 }

// measure is a number whose bounds a block keeps.
type measure int

const (
	measureStarted measure = iota
	measureDuration
	measureChanges
	measureTokens
	measureCost
	measures
)

var errBadBlock = errors.New("the file is corrupt (a block has the wrong size); stop the hub and move the file aside")

func (b *block) check() error {
	if len(b.unsettled) != blockKeys/8 || len(b.summary) != summaryBytes {
		return errBadBlock
	}
	return nil
}

func (w *writer) loadBlock(id blockID) (*block, error) {
	b := &block{id: id}
	err := w.prepared[getBlock].QueryRow(int64(id)).Scan(&b.unsettled, &b.summary)
	if errors.Is(err, sql.ErrNoRows) {
		b.unsettled, b.summary = make([]byte, blockKeys/8), make([]byte, summaryBytes)
		for m := range measures {
			b.setBounds(m, math.Inf(1), math.Inf(-1))
		}
	} else if err != nil {
		return nil, err
	}
	return b, b.check()
}

func (w *writer) saveBlock(b *block) error {
	if b == nil {
		return nil
	}
	return w.exec(putBlock, int64(b.id), b.unsettled, b.summary)
}

func (b *block) add(k key, d *wire.Delegation) {
	row := k - b.id.first()
	if !settled(d) {
		b.unsettled[row/8] |= 1 << (row % 8)
		return
	}
	b.unsettled[row/8] &^= 1 << (row % 8)
	if !d.Started.IsZero() {
		b.widen(measureStarted, float64(d.Started.UnixMilli()))
		if !d.Ended.IsZero() {
			b.widen(measureDuration, float64(d.Ended.UnixMilli()-d.Started.UnixMilli()))
		}
	}
	b.widen(measureChanges, float64(d.Changes))
	b.widen(measureTokens, float64(d.Usage.Tokens))
	b.widen(measureCost, d.Usage.Cost)
	for i, column := range &textColumns {
		value := column.value(d)
		if value == "" || value == b.added[i] {
			continue
		}
		b.added[i], value = value, searchable(value)
		presenceBits(column.field, b.set)
		valueBits(column.field, value, b.set)
		if column.grams {
			gramBits(value, b.set)
		}
	}
	for name, value := range d.Target.Labels {
		presenceBits(labelField(name), b.set)
		valueBits(labelField(name), searchable(value), b.set)
	}
}

func (b *block) hasUnsettled() bool { return [blockKeys / 8]byte(b.unsettled) != [blockKeys / 8]byte{} }

func (b *block) bounds(m measure) (least, greatest float64) {
	at := b.summary[m*16:]
	return math.Float64frombits(binary.LittleEndian.Uint64(at)), math.Float64frombits(binary.LittleEndian.Uint64(at[8:]))
}

func (b *block) setBounds(m measure, least, greatest float64) {
	binary.LittleEndian.PutUint64(b.summary[m*16:], math.Float64bits(least))
	binary.LittleEndian.PutUint64(b.summary[m*16+8:], math.Float64bits(greatest))
}

func (b *block) widen(m measure, value float64) {
	least, greatest := b.bounds(m)
	b.setBounds(m, min(least, value), max(greatest, value))
}

// bit names one bit of the Bloom filter.
type bit uint64

// place differs from block to block, so that a rare text does not collide with a common one in them all.
func (b *block) place(of bit) (at *byte, mask byte) {
	hash := (uint64(of) ^ uint64(b.id)<<32) * 0x9e3779b97f4a7c15
	hash = (hash ^ hash>>32) * 0xd6e8feb86659fd93
	n := (hash >> 32) * (filterBytes * 8) >> 32
	return &b.summary[boundsBytes+int(n/8)], 1 << (n % 8)
}

func (b *block) set(of bit) {
	at, mask := b.place(of)
	*at |= mask
}

func (b *block) has(of bit) bool {
	at, mask := b.place(of)
	return *at&mask != 0
}

func labelField(name string) query.Name { return query.LabelSet + query.Name(":"+name) }

// presenceBits says that some row has the field set. No value is a lone NUL.
func presenceBits(field query.Name, visit func(bit)) { valueBits(field, "\x00", visit) }

func valueBits(field query.Name, value string, visit func(bit)) {
	const hashes, fnvOffset, fnvPrime = 6, 0xcbf29ce484222325, 0x100000001b3
	hash := uint64(fnvOffset)
	for _, part := range [...]string{string(field), "=", value} {
		for i := range len(part) {
			hash = (hash ^ uint64(fold(part[i]))) * fnvPrime
		}
	}
	for i := range uint64(hashes) {
		visit(bit(hash + i))
	}
}

// gramBits visits each run of three bytes and of four. Three alone cannot tell hexadecimal ids apart.
func gramBits(value string, visit func(bit)) {
	var window uint32
	for i := range len(value) {
		window = window<<8 | uint32(fold(value[i]))
		if i >= 2 {
			visit(bit(window & 0xffffff))
		}
		if i >= 3 {
			visit(bit(window))
		}
	}
}

func fold(c byte) byte {
	if 'A' <= c && c <= 'Z' {
		return c + 'a' - 'A'
	}
	return c
}
