// Package store says what a hub keeps, and what it may count on. Package sqlstore implements it
// once, over the sqlite and postgres back ends.
//
// A namespace has one writer, which decides, calls [Work.Commit], and only then sends. The store
// queues nothing: a write that returns nil is on disk. Transcripts and notices have calls of their
// own. Every write is fenced: once another hub has taken the store, none succeeds.
//
// A record is stored as its JSON, so a new field needs no change here.
package store

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/jonboulle/clockwork"

	"inflight/internal/hub/work"
	"inflight/internal/transport/peerwire"
	"inflight/model/wire"
)

// Store is one hub's hold on a database, from taking it until [Store.Close] or [Status.Lost].
// It is safe for concurrent use.
type Store interface {
	Status
	Work
	History
	Transcripts
	Notices

	// SetRetention replaces the limits.
	SetRetention(Retention)
	// Close gives the store up, so that another hub can take it at once.
	Close() error
}

// Status says how a hub stands with its store.
type Status interface {
	// Tenure says which store this is, and under which epoch the hub holds it.
	Tenure() Tenure
	// Held reports whether the hub is sure to hold the store at this moment. It is cheap.
	Held() bool
	// Lost is closed when the hub has lost the store for good. It must then close its connections,
	// end nothing, and forget what it has in memory.
	Lost() <-chan struct{}
	// Fault returns why writing fails, in words that an observer may read, or "". It also covers
	// what is found between writes, such as a file that was moved.
	Fault() string
}

// Options are what every back end takes.
type Options struct {
	Retention Retention
	OnFault   func()          // called, from any goroutine, after [Status.Fault] changes; it must not block; may be nil
	Clock     clockwork.Clock // for retention, ages and the time that one page may take; nil means real
	Log       *slog.Logger    // nil discards
}

// Work is the path of routing. Commits of one namespace must not overlap; those of several may.
type Work interface {
	// Load returns what earlier hubs left. It only reads, and changes no record.
	Load(ctx context.Context) (Loaded, error)
	// Commit writes all of a batch or none, and returns nil once it would survive a power cut. An
	// empty batch writes too, and so tests the store. It returns within about ten seconds.
	//
	// After [ErrLost] nothing may be sent: the next hub finds out whether the batch was written.
	// After any other error it was not written, and the error's text is fit for an observer.
	Commit(ctx context.Context, batch Batch) error
}

// Batch is changes to one namespace.
type Batch struct {
	Namespace wire.Namespace
	Admission wire.Admission // the highest that has been used; the stored one is never lowered
	// Records replace the stored ones, at most one for each attempt, except that a stored ending
	// is never replaced by another state. A nil Whole keeps the one stored, and a Withheld record's
	// is never written.
	Records []work.Record
	Notes   []wire.Note // one with a stored note's Boot and Seq replaces it
	Cordons []Cordon    // in the order that they were set and lifted
}

// Cordon keeps new work from an agent.
type Cordon struct {
	Agent      wire.AgentName
	InstanceID wire.InstanceID // empty covers every instance
	By         *wire.Actor     // nil lifts it
}

// Loaded is what a hub starts from.
type Loaded struct {
	Namespaces map[wire.Namespace]Recovered
	Floor      wire.Admission // stands for the Admission of a namespace that is not listed
	Written    wire.Time      // of the last commit, for [work.Record.Abandon]
}

// Recovered is what is stored of one namespace.
type Recovered struct {
	Admission wire.Admission // the highest that may have been used; the next is one more
	Open      []*work.Record // every record that is not settled, with its Whole, oldest first
	Recent    []work.Record  // the latest settled ones, without, oldest first
	Notes     []wire.Note    // the latest, oldest first
	Cordons   []Cordon
}

// History reads a namespace's records and notes. A read sees every earlier commit. While the
// database is away it waits for some seconds, and fails with [ErrLost] if the store is lost meanwhile.
type History interface {
	// Get returns one attempt with its Whole, if that was kept. Admission 0 means the id's latest
	// attempt, and an empty Boot means any boot.
	Get(ctx context.Context, namespace wire.Namespace, ref wire.Ref) (work.Record, error)
	// ByKey is Get for the attempt that an initiator spawned with a key.
	ByKey(ctx context.Context, namespace wire.Namespace, from wire.AgentID, key wire.SpawnKey) (work.Record, error)
	// Query returns one page, small enough for a frame.
	Query(ctx context.Context, namespace wire.Namespace, q wire.HistoryQuery) (wire.HistoryPage, error)
}

// Transcripts keeps runs of numbered entries for each attempt, without looking inside them. They
// count towards [Retention], and are removed with their attempt.
type Transcripts interface {
	// PutChunks writes all of chunks or none, durably. One with the same attempt and First is replaced.
	PutChunks(ctx context.Context, chunks []Chunk) error
	// ChunkSpans lists an attempt's chunks in order.
	ChunkSpans(ctx context.Context, namespace wire.Namespace, ref wire.Ref) ([]ChunkSpan, error)
	// Chunks returns in order those whose Last is above after. It stops once it has maxBytes.
	Chunks(ctx context.Context, namespace wire.Namespace, ref wire.Ref, after uint64, maxBytes int) ([]Chunk, error)
	// DropChunks removes those that lie wholly within first and last, to cut a transcript's middle.
	DropChunks(ctx context.Context, namespace wire.Namespace, ref wire.Ref, first, last uint64) error
}

// Chunk is the entries First to Last of one attempt's transcript.
type Chunk struct {
	Namespace   wire.Namespace
	Ref         wire.Ref
	First, Last uint64
	Data        []byte
}

// ChunkSpan is a [Chunk] without its data.
type ChunkSpan struct {
	First, Last uint64
	Bytes       int
}

// Notices keeps what notifications are firing, and those yet to be delivered, for the whole hub.
// The caller bounds them; retention leaves them alone.
type Notices interface {
	// Notices returns them all, in the order of their keys.
	Notices(ctx context.Context) ([]Notice, error)
	// SaveNotices removes and then puts, all or nothing, durably.
	SaveNotices(ctx context.Context, put []Notice, remove []string) error
}

// Notice is a record that only the notifier understands.
type Notice struct {
	Key  string
	Body []byte
}

// Tenure is one hub's hold on a store.
type Tenure struct {
	Store  peerwire.StoreID // random, and the same for the life of the database
	Epoch  peerwire.Epoch   // rises each time that a hub takes a shared store; 0 for a file
	Holder string           // which hub, for people to read
	Since  wire.Time
}

// Retention says how much to keep. A zero field sets no limit. Open work and cordons are always kept.
type Retention struct {
	Age   time.Duration
	Bytes int64
}

// Errors that callers may test for.
var (
	ErrNotFound = errors.New("not in history")
	ErrBadQuery = errors.New("bad history query")
	ErrBusy     = errors.New("history is busy")
	// ErrLost means that the store was closed, or that another hub has or may have taken it.
	ErrLost = errors.New("this hub no longer holds the store")
)
