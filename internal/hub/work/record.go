package work

import (
	"errors"

	"inflight/internal/config"
	"inflight/internal/transport/peerwire"
	"inflight/model/wire"
)

// Record is all that the hub knows of one attempt, and what a store keeps of it. A copy shares
// its slices, maps and pointers with the original, so they are replaced and never changed.
//
// A field that watchers should see goes in [wire.Delegation], and is then stored and projected
// with no change here.
type Record struct {
	wire.Delegation
	Excerpts
	wire.Progress
	Retries  []wire.Ref     `json:"retries,omitzero"`
	Acts     []wire.Note    `json:"acts,omitzero"`
	Messages []wire.Message `json:"messages,omitzero"`
	Withheld bool           `json:"withheld,omitzero"` // metadata_only removed the texts

	// Custody is never shown to a peer.
	Custody Custody `json:"custody,omitzero"`

	// Whole is the uncut request and outcome, which a store keeps apart from the rest because they
	// are large and change only at the start and the end. It is nil when they are not at hand.
	Whole *wire.Whole `json:"-"`
}

// Excerpts are the parts of the texts that an observer may read.
type Excerpts struct {
	Prompt      string `json:"prompt,omitzero"`
	PromptBytes int    `json:"prompt_bytes,omitzero"` // of the whole prompt
	Result      string `json:"result,omitzero"`
	Error       string `json:"error,omitzero"`
}

// Custody is what a hub needs to carry an attempt on after a link drops or the hub restarts.
type Custody struct {
	Initiator Proof            `json:"initiator,omitzero"` // of the process From and FromInstance
	Key       wire.SpawnKey    `json:"key,omitzero"`
	Ancestors []wire.Admission `json:"ancestors,omitzero"` // the root first

	Worker      Proof          `json:"worker,omitzero"`            // of the process To and ToInstance
	WorkerGrace config.Seconds `json:"worker_grace_secs,omitzero"` // how long it was told that it may work on alone; 0 if it cannot
	Begun       bool           `json:"begun,omitzero"`             // it has reported progress
	Reported    bool           `json:"reported,omitzero"`          // its final report has arrived

	Decisions []wire.Decision `json:"decisions,omitzero"`  // that the worker has yet to answer
	HeldSince wire.Time       `json:"held_since,omitzero"` // while a hold has stopped the clock of detached work

	Messages []peerwire.Forwarded `json:"messages,omitzero"` // that the worker is not known to have
	Session  wire.AgentSession    `json:"session,omitzero"`
	// Of a follow-up: the attempt that opened its session, and the process that last had it.
	SessionBegun    wire.Admission  `json:"session_begun,omitzero"`
	SessionInstance wire.InstanceID `json:"session_instance,omitzero"`
}

// Proof is the hash of the secret by which a process shows that it is the one that was here before.
// It is empty for a peer that cannot reattach.
type Proof string

// Detail returns the record as x/describe shows it, without Children, which only a [Machine] knows.
func (r *Record) Detail() wire.Detail {
	return wire.Detail{
		Delegation: r.Delegation,
		Prompt:     r.Prompt, PromptBytes: r.PromptBytes, Result: r.Result, Error: r.Error,
		Progress: r.Progress,
		Retries:  r.Retries, Acts: r.Acts, Messages: r.Messages, Withheld: r.Withheld,
	}
}

// FromDetail returns the record of a row that format 1 of history stored. Nobody can reattach to it.
func FromDetail(d wire.Detail) Record {
	return Record{
		Delegation: d.Delegation,
		Excerpts:   Excerpts{Prompt: d.Prompt, PromptBytes: d.PromptBytes, Result: d.Result, Error: d.Error},
		Progress:   d.Progress,
		Retries:    d.Retries, Acts: d.Acts, Messages: d.Messages, Withheld: d.Withheld,
	}
}

// Settled reports whether the hub has nothing left to do for the attempt. A store gives every
// other record back to a hub that starts, and never prunes one.
func (r *Record) Settled() bool { return !r.State.Live() && r.Stop != wire.StopRequested }

// The reasons for which [Record.Move] refuses.
var (
	ErrOtherAttempt = errors.New("it is another attempt")
	ErrEnded        = errors.New("it has ended")
)

// Move is the only way that a record changes state. It refuses when the caller means another
// attempt, or when this one has ended.
func (r *Record) Move(attempt wire.Attempt, to wire.State, at wire.Time) error {
	switch {
	case attempt != r.Attempt():
		return ErrOtherAttempt
	case !r.State.Live():
		return ErrEnded
	}
	r.State = to
	if to != wire.StateHeld {
		r.Hold, r.Request, r.Asks, r.Asking = nil, "", "", false
	}
	if !to.Live() {
		r.Ended = at
		if at.Before(r.Started.Time) {
			r.Ended = r.Started
		}
	}
	return nil
}

// Abandon settles a record that a stopped hub left open and that nobody can take up: live work
// is lost, and a stop that was requested is unconfirmed. The ledger stays as it was last known.
func (r *Record) Abandon(lastWritten wire.Time) {
	if r.Stop == wire.StopRequested {
		r.Stop = wire.StopUnconfirmed
	}
	if r.Move(r.Attempt(), wire.StateLost, lastWritten) == nil {
		r.Conclusion = textLost
		r.closeMessages(wire.DeliveryUnconfirmed)
	}
	r.WorkerAwayUntil, r.InitiatorAwayUntil = wire.Time{}, wire.Time{}
}
