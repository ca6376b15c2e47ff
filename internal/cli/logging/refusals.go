package logging

import (
	"context"
	"log/slog"
	"strings"
	"sync"
	"time"
)

const (
	refusalsPerPeriod = 10 // of each kind
	summaryPeriod     = time.Minute
)

// refusalKind picks out the lines that an outsider can cause at will: ours that start with
// "refused", whose messages are constants, and net/http's, such as a failed TLS handshake.
func refusalKind(message string) (kind string, isRefusal bool) {
	if strings.HasPrefix(message, "http: ") {
		return "http", true
	}
	return message, strings.HasPrefix(message, "refused ")
}

// refusals counts the refusals of each kind in the current period.
type refusals struct {
	mu        sync.Mutex
	periodEnd *time.Timer // nil between periods
	kinds     map[string]tally
}

type tally struct {
	count   int
	last    slog.Record
	handler slog.Handler // the one that last was meant for
}

// admit counts a refusal, and reports whether it is to be logged now.
func (r *refusals) admit(kind string, record slog.Record, handler slog.Handler) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.periodEnd == nil {
		r.periodEnd, r.kinds = time.AfterFunc(summaryPeriod, r.sumUp), map[string]tally{}
	}
	count := r.kinds[kind].count + 1
	r.kinds[kind] = tally{count, record.Clone(), handler}
	return count <= refusalsPerPeriod
}

// sumUp ends the period. It logs the last refusal held back of each kind, with how many it stands for.
func (r *refusals) sumUp() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.periodEnd != nil {
		r.periodEnd.Stop()
	}
	for _, t := range r.kinds {
		if heldBack := t.count - refusalsPerPeriod; heldBack > 0 {
			t.last.Add("times", heldBack)
			_ = t.handler.Handle(context.Background(), t.last) // the queue never fails
		}
	}
	r.periodEnd, r.kinds = nil, nil
}

// summingHandler passes on every record but the refusals over the limit.
type summingHandler struct {
	slog.Handler
	refusals *refusals
}

func (h summingHandler) Handle(ctx context.Context, record slog.Record) error {
	if kind, isRefusal := refusalKind(record.Message); isRefusal && !h.refusals.admit(kind, record, h.Handler) {
		return nil
	}
	return h.Handler.Handle(ctx, record)
}

func (h summingHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return summingHandler{h.Handler.WithAttrs(attrs), h.refusals}
}

func (h summingHandler) WithGroup(name string) slog.Handler {
	return summingHandler{h.Handler.WithGroup(name), h.refusals}
}
