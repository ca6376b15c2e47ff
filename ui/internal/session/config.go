// Package session holds what the dashboard knows of one hub, and the interfaces through which pages
// and dialogs meet the rest of the dashboard.
//
// It promises that changes are applied in order on the event loop, and that the outcome of work
// started for one session never reaches another.
package session

import (
	"context"
	"time"

	"inflight/internal/rules/transcript"
	"inflight/model"
	"inflight/model/wire"
)

// Config has the fields of ui.Session, which documents them. They are declared twice because ui imports
// this package, and a public type may not be an alias of an internal one.
type Config struct {
	Source interface {
		Next(context.Context) ([]model.Change, error)
		Follow(wire.Ref)
		Describe(context.Context, wire.Ref) (wire.Detail, error)
		History(context.Context, wire.HistoryQuery) (wire.HistoryPage, error)
		Redial()
	}
	Commands interface {
		Access(context.Context) model.Access
		Spawn(ctx context.Context, request wire.Request, retryOf wire.Ref) (model.Spawned, error)
		Await(context.Context, wire.Handle) (wire.Outcome, error)
		Act(context.Context, wire.Act) (wire.Acted, error)
		Recall(context.Context, wire.Ref) (wire.Whole, error)
	}
	Transcripts transcript.Source
	Player      interface {
		Playback() model.Playback
		Pause(paused bool)
		Step()
		SetSpeed(speed float64)
		Seek(to time.Time)
		NextAttention()
	}

	NoCommands, Badge                string
	Settings                         []string
	ReadOnly, OwnsFleet, OwnsSpawned bool
	Recording                        func() bool
	Problem, Close                   func() error
}
