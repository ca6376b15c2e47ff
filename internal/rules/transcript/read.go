package transcript

import (
	"context"

	"inflight/model/wire"
)

// WhyNone explains a transcript that is over and empty.
const WhyNone = "it never started, its worker sends no transcripts, or the hub has not kept it"

// Take is [Fold.Add] in the form that [Reader.Present] calls.
func (f *Fold) Take(entries []wire.Entry) error {
	f.Add(entries...)
	return nil
}

// Source gives pages of transcripts. A client.Operator is one.
type Source interface {
	Transcript(ctx context.Context, query wire.TranscriptQuery) (wire.TranscriptPage, error)
}

// Reader reads one transcript from its start. After an error it carries on from where it was.
type Reader struct {
	Source   Source
	Ref      wire.Ref
	After    wire.Seq // the last entry that was read
	CaughtUp bool     // the hub had no more when it was last asked
	Over     bool     // and will have no more

	last wire.Seq // that the hub had
}

// Next returns the next entries. Once it has caught up it waits for some, and may still return none.
func (r *Reader) Next(ctx context.Context) ([]wire.Entry, error) {
	query := wire.TranscriptQuery{Ref: r.Ref, After: r.After}
	if r.CaughtUp {
		query.WaitSecs = wire.MaxTranscriptWait
	}
	page, err := r.Source.Transcript(ctx, query)
	if err != nil {
		return nil, err
	}
	if n := len(page.Entries); n > 0 {
		r.After = page.Entries[n-1].Seq
	}
	r.CaughtUp = r.After >= page.Last || len(page.Entries) == 0
	r.Over = r.CaughtUp && page.Over
	r.last = page.Last
	return page.Entries, nil
}

// Present gives each every entry that the hub has now. It stops there even when the agent writes faster than it reads.
func (r *Reader) Present(ctx context.Context, each func([]wire.Entry) error) error {
	r.CaughtUp = false
	for until := wire.Seq(0); ; {
		entries, err := r.Next(ctx)
		if err == nil {
			err = each(entries)
		}
		if until == 0 {
			until = r.last
		}
		if err != nil || r.CaughtUp || r.After >= until {
			return err
		}
	}
}
