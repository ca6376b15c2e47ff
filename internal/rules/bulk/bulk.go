// Package bulk does one act on many targets, for the screen and the command line alike.
//
// It promises one outcome for each target, at most [MaxUnderWay] acts at a time, and this order:
// queued work first, so that none of it starts in a slot that the same run frees; then parents
// before their children, so that no parent reacts to a child's cancel. A child that ended with its
// parent is not sent.
package bulk

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"syscall"

	"inflight/model/wire"
)

// MaxUnderWay leaves most of a socket's connections to others.
const MaxUnderWay = 8

// Outcome is how far one act has come.
type Outcome uint8

// The outcomes. The first two are not final.
const (
	Unsent Outcome = iota
	UnderWay
	Accepted // by the hub, alone or with its parent
	Refused  // nothing was done
	Unknown  // it was sent, and no answer came
	outcomes
)

// OutcomeOf classifies the error of any write. Our socket says by a code that an outcome is
// unknown; for other senders, a wait that was cut short means the same.
func OutcomeOf(err error) Outcome {
	cutShort := func(cause error) bool { return errors.Is(err, cause) }
	switch code := wire.CodeOf(err); {
	case err == nil:
		return Accepted
	case code == wire.CodeOutcomeUnknown,
		code == 0 && slices.ContainsFunc([]error{context.DeadlineExceeded, context.Canceled, io.ErrUnexpectedEOF, syscall.ECONNRESET}, cutShort):
		return Unknown
	}
	return Refused
}

// Item is one act, and what came of it.
type Item struct {
	Act     wire.Act
	Outcome Outcome
	Acted   wire.Acted
	Err     error

	wave int // it is sent once every earlier wave has been answered
}

// Run is the progress of some acts. It does no I/O, and is for one goroutine.
type Run struct {
	Items []*Item // in the order that they were added

	unsent   []*Item
	sorted   bool
	wave     int
	counts   [outcomes]int
	cascaded map[wire.Attempt]bool
}

// Add adds an act. row is its delegation, or the zero row if it has none.
func (r *Run) Add(act wire.Act, row *wire.Delegation) *Item {
	item := &Item{Act: act}
	if !row.Queued {
		item.wave = 1
	}
	if row.Parent != (wire.Ref{}) && !row.Queued {
		item.wave += max(len(row.Chain), 1)
	}
	r.Items, r.unsent, r.sorted = append(r.Items, item), append(r.unsent, item), false
	r.counts[Unsent]++
	return item
}

// Count returns how many items have an outcome.
func (r *Run) Count(outcome Outcome) int { return r.counts[outcome] }

// Left returns how many items have no final outcome yet.
func (r *Run) Left() int { return r.counts[Unsent] + r.counts[UnderWay] }

func (r *Run) set(item *Item, outcome Outcome) {
	r.counts[item.Outcome]--
	r.counts[outcome]++
	item.Outcome = outcome
}

// Due returns the items to send now. The caller gives each to [Run.Answer], and then asks again.
func (r *Run) Due() (due []*Item) {
	if !r.sorted {
		slices.SortStableFunc(r.unsent, func(a, b *Item) int { return cmp.Compare(a.wave, b.wave) })
		r.sorted = true
	}
	for len(r.unsent) > 0 && r.counts[UnderWay] < MaxUnderWay {
		next := r.unsent[0]
		if next.wave != r.wave && r.counts[UnderWay] > 0 {
			break
		}
		r.unsent, r.wave = r.unsent[1:], next.wave
		if r.cascaded[next.Act.Ref.Attempt()] {
			r.set(next, Accepted)
			continue
		}
		r.set(next, UnderWay)
		due = append(due, next)
	}
	return due
}

// Answer records what came of an item that was due.
func (r *Run) Answer(item *Item, acted wire.Acted, err error) {
	item.Acted, item.Err = acted, err
	r.set(item, OutcomeOf(err))
	if r.cascaded == nil {
		r.cascaded = map[wire.Attempt]bool{}
	}
	for _, child := range acted.Children {
		r.cascaded[child.Attempt()] = true
	}
}

// Finish sends every item and waits for its answer. Once ctx ends, the unsent ones are refused.
func (r *Run) Finish(ctx context.Context, send func(context.Context, wire.Act) (wire.Acted, error)) {
	answers := make(chan func(), MaxUnderWay)
	for due := r.Due(); r.Left() > 0; due = r.Due() {
		for _, item := range due {
			go func() {
				acted, err := wire.Acted{}, errors.New("interrupted before it was sent")
				if ctx.Err() == nil {
					acted, err = send(ctx, item.Act)
				}
				answers <- func() { r.Answer(item, acted, err) }
			}()
		}
		(<-answers)()
	}
}
