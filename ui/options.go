// Package ui is the dashboard. It is handed its source of changes and its commands, and opens no
// socket itself.
//
// It promises that the first frame and every key are answered without waiting for a [Source] or
// for [Commands]; that changes are applied in order, in batches, and none is dropped; and that
// nothing is written without a confirmation or a sent form that names its exact target.
package ui

import (
	"context"
	"os"
	"time"

	"inflight/model"
	"inflight/model/wire"
	"inflight/theme"
	"inflight/ui/internal/session"
)

// Options configure [Run]. Only Open is required.
type Options struct {
	// Open starts a session on the named context. It must not wait for the network.
	Open     func(name string) (Session, error)
	Context  string   // opened first
	Contexts []string // offered for switching

	Theme     string                       // one of theme.Names; empty means auto
	UserTheme func() (theme.Scheme, error) // replaces Theme; polled, so it should be cheap when unchanged
	ASCII     bool
	Mouse     bool
	Bell      bool                // ring when something first needs attention
	Notify    bool                // send a desktop notification then, through the terminal
	Keys      map[string][]string // action name → the keys that replace its own

	LoadPrompts func() []string              // earlier prompts, oldest first; read again before each save
	SavePrompts func(prompts []string) error // the whole list, already bounded

	Input, Output *os.File // nil means the process's own

	saveDir string // for tests; views are otherwise saved in the working directory
}

// Check reports an unknown theme or a bad key remapping, as [Run] would. It does no I/O.
func (o Options) Check() error {
	_, err := newKeymap(o.Keys)
	if err == nil && o.UserTheme == nil {
		_, err = theme.Builtin(o.Theme)
	}
	return err
}

// Session is one hub, or one recording, on screen.
type Session struct {
	Source     Source
	Commands   Commands // nil: nothing can be written
	NoCommands string   // why Commands is nil, and what would enable it
	ReadOnly   bool     // the user asked that nothing be written
	Player     Player   // set in a replay
	// Transcripts is for a session whose Commands are nil or cannot read them, as a client.Operator can.
	Transcripts Transcripts

	Badge    string   // marks the header, such as "DEMO"
	Settings []string // shown under the header, such as the command and permission mode of a local fleet

	// Quitting the dashboard, or leaving the context, asks first while it would end real work.
	OwnsFleet   bool // every live delegation ends with the session
	OwnsSpawned bool // those spawned from this session do

	Recording func() bool  // whether a recording is being written; read for each frame; may be nil
	Problem   func() error // a lasting problem to show, such as a recording that fails; read for each frame; may be nil
	Close     func() error // may be nil
}

// Source feeds the dashboard. Its methods are called from several goroutines.
type Source interface {
	// Next waits for the next batch of changes. An error ends the feed.
	Next(ctx context.Context) ([]model.Change, error)
	// Follow keeps one row's detail flowing into the changes; the zero Ref stops that. It must not wait.
	Follow(ref wire.Ref)
	// Describe reads one row's detail now.
	Describe(ctx context.Context, ref wire.Ref) (wire.Detail, error)
	History(ctx context.Context, query wire.HistoryQuery) (wire.HistoryPage, error)
	// Redial reconnects now. It must not wait.
	Redial()
}

// Commands write through a primary's socket. Its methods are called from several goroutines.
type Commands interface {
	Access(ctx context.Context) model.Access
	Spawn(ctx context.Context, request wire.Request, retryOf wire.Ref) (model.Spawned, error)
	Await(ctx context.Context, handle wire.Handle) (wire.Outcome, error)
	Act(ctx context.Context, act wire.Act) (wire.Acted, error)
	Recall(ctx context.Context, ref wire.Ref) (wire.Whole, error)
}

// Transcripts are read through a primary's socket. Its method is called from several goroutines.
type Transcripts interface {
	Transcript(ctx context.Context, query wire.TranscriptQuery) (wire.TranscriptPage, error)
}

// Player steers a replay. None of its methods may wait.
type Player interface {
	Playback() model.Playback
	Pause(paused bool)
	Step()
	SetSpeed(speed float64)
	Seek(to time.Time)
	NextAttention()
}

func (s Session) config() session.Config {
	if s.Transcripts == nil {
		s.Transcripts, _ = s.Commands.(Transcripts)
	}
	return session.Config{
		Transcripts: s.Transcripts,
		Source:      s.Source, Commands: s.Commands, NoCommands: s.NoCommands, ReadOnly: s.ReadOnly, Player: s.Player, Badge: s.Badge,
		Settings: s.Settings, OwnsFleet: s.OwnsFleet, OwnsSpawned: s.OwnsSpawned, Recording: s.Recording, Problem: s.Problem, Close: s.Close,
	}
}
