package page

import (
	"context"
	"time"

	tea "github.com/charmbracelet/bubbletea"

	"inflight/internal/rules/transcript"
	"inflight/model/wire"
	"inflight/ui/internal/session"
)

const (
	feedRetry = 2 * time.Second
	// maxFoldBytes makes a page that has followed a flood read the hub's cut transcript again.
	maxFoldBytes = 2 * wire.MaxTranscriptBytes
	maxEndBytes  = 1 << 20 // the same for a page that reads only the end
)

// extent is how much of a transcript a page needs.
type extent uint8

const (
	allOfIt  extent = iota
	endFirst        // all of it, but the end first, to have something to show at once
	endOnly
)

// feed keeps a page's transcript up to date. It reads only while its page is on screen, because
// a wait for more holds one of the socket's few connections.
type feed struct {
	s       *session.Session
	reader  transcript.Reader
	fold    *transcript.Fold // nil until something has been read
	whole   bool             // the fold has all of its extent; until then it may be just the end
	extent  extent
	busy    bool
	problem error
}

func newFeed(s *session.Session, ref wire.Ref, extent extent) *feed {
	return &feed{s: s, reader: transcript.Reader{Source: s.Transcripts, Ref: ref}, extent: extent}
}

func (f *feed) over() bool { return f.whole && f.reader.Over }

func (f *feed) settle() tea.Cmd {
	if f.busy || f.over() {
		return nil
	}
	read := f.readMore
	switch {
	case f.fold == nil && f.extent != allOfIt, f.extent == endOnly && f.fold.Bytes > maxEndBytes:
		read = f.readEnd
	case !f.whole || f.fold.Bytes > maxFoldBytes:
		read = f.readAll
	}
	f.busy = true
	ctx, reader, failed := f.s.PageCtx, f.reader, f.problem != nil
	return f.s.Background(func() session.Step {
		if failed {
			session.Sleep(ctx, f.s.Clock, feedRetry)
		}
		apply, err := read(ctx, reader)
		return func(session.Host) tea.Cmd {
			f.busy = false
			if ctx.Err() != nil {
				return nil
			}
			f.problem = err
			if err == nil {
				apply()
			}
			if f.over() {
				f.fold.Close()
			}
			return nil
		}
	})
}

// The three ways to read run off the event loop, on a copy of the reader. What they return runs on it.

func (f *feed) readEnd(ctx context.Context, reader transcript.Reader) (apply func(), err error) {
	page, err := reader.Source.Transcript(ctx, wire.TranscriptQuery{Ref: reader.Ref, Tail: true})
	fold := &transcript.Fold{}
	fold.Add(page.Entries...)
	return func() {
		f.fold, f.whole = fold, f.extent == endOnly || len(page.Entries) == 0 || page.Entries[0].Seq == 1
		f.reader.After, f.reader.Over = fold.Last, page.Over && fold.Last == page.Last
	}, err
}

func (f *feed) readAll(ctx context.Context, reader transcript.Reader) (apply func(), err error) {
	fold := &transcript.Fold{}
	reader.After = 0
	err = reader.Present(ctx, fold.Take)
	return func() { f.fold, f.whole, f.reader = fold, true, reader }, err
}

func (f *feed) readMore(ctx context.Context, reader transcript.Reader) (apply func(), err error) {
	entries, err := reader.Next(ctx)
	return func() {
		f.fold.Add(entries...)
		f.reader = reader
	}, err
}
