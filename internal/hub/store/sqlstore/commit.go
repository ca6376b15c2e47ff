package sqlstore

import (
	"context"
	"fmt"

	"inflight/internal/hub/store"
	"inflight/internal/hub/store/history"
	"inflight/internal/hub/work"
	"inflight/model/wire"
)

// Stage says how far a row has come. Each stage has indexes of its own.
type Stage int

// The stages.
const (
	Open    Stage = iota // the hub has more to do for it, and loads it when it starts
	Settled              // it is over
	Indexed              // it is over, and the indexes for searching have it
)

const (
	putNamespace = `INSERT INTO main.namespaces AS n (id, name, admission, written) VALUES ($1, $2, $3, $4)
		ON CONFLICT (id) DO UPDATE SET written = excluded.written,
			admission = CASE WHEN excluded.admission > n.admission THEN excluded.admission ELSE n.admission END`
	// The condition makes an ending final.
	putRecord = `INSERT INTO main.delegations AS d
			(key, stage, state, worker, started, duration, changes, tokens, cost, currency, ended, words, record)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13)
		ON CONFLICT (key) DO UPDATE SET stage = excluded.stage, state = excluded.state, worker = excluded.worker,
			started = excluded.started, duration = excluded.duration, changes = excluded.changes, tokens = excluded.tokens,
			cost = excluded.cost, currency = excluded.currency, ended = excluded.ended, words = excluded.words, record = excluded.record
		WHERE d.ended IS NULL OR d.state = excluded.state`
	putWhole     = "INSERT INTO main.wholes (key, whole) VALUES ($1, $2) ON CONFLICT (key) DO UPDATE SET whole = excluded.whole"
	putNote      = "INSERT INTO main.notes (namespace, boot, seq, at, note) VALUES ($1, $2, $3, $4, $5) ON CONFLICT (namespace, boot, seq) DO UPDATE SET note = excluded.note"
	putCordon    = "INSERT INTO main.cordons (namespace, subject, actor) VALUES ($1, $2, $3) ON CONFLICT (namespace, subject) DO UPDATE SET actor = excluded.actor"
	deleteCordon = "DELETE FROM main.cordons WHERE namespace = $1 AND subject = $2"
)

// Commit implements [store.Work].
func (s *Store) Commit(ctx context.Context, batch store.Batch) error {
	s.commits.Add(1)
	space, err := s.spaceForWriting(batch.Namespace)
	if err != nil {
		return err
	}
	statements, err := space.statements(batch, s.clock.Now().UnixMilli())
	if err != nil {
		return err
	}
	return s.backend.Write(ctx, Lane{"commit", batch.Namespace}, statements)
}

func (s Space) statements(batch store.Batch, now int64) ([]Statement, error) {
	statements := make([]Statement, 1, 1+2*len(batch.Records)+len(batch.Notes)+len(batch.Cordons))
	var failure error
	add := func(statement Statement, err error) {
		statements = append(statements, statement)
		if err != nil {
			failure = fmt.Errorf("a record cannot be stored: %w", err)
		}
	}
	highest := batch.Admission
	for i := range batch.Records {
		r := &batch.Records[i]
		highest = max(highest, r.Admission)
		add(PutRecord(s.key(r.Admission), r))
		if r.Whole != nil && !r.Withheld {
			whole, err := encode(r.Whole)
			add(SQL(putWhole, int64(s.key(r.Admission)), whole), err)
		}
	}
	for _, note := range batch.Notes {
		encoded, err := encode(note)
		add(SQL(putNote, int64(s), string(note.Boot), sequence(note.Seq), note.At.UnixMilli(), encoded), err)
	}
	for _, cordon := range batch.Cordons {
		add(PutCordon(batch.Namespace, cordon))
	}
	if highest >= maxAdmission {
		return nil, fmt.Errorf("%s has used up its %d admissions", batch.Namespace, maxAdmission)
	}
	statements[0] = SQL(putNamespace, int64(s), string(batch.Namespace), int64(highest), now)
	return statements, failure
}

// PutRecord returns the statement that stores a record, without its Whole.
func PutRecord(key Key, r *work.Record) (Statement, error) {
	stage := Open
	if r.Settled() {
		stage = Settled
	}
	var started, duration, ended any
	if !r.Started.IsZero() {
		started = float64(r.Started.UnixMilli())
	}
	if took := history.EndingOf(&r.Delegation).TookMS; took != nil {
		duration = *took
	}
	if !r.State.Live() {
		ended = max(r.Ended.UnixMilli(), r.Started.UnixMilli())
	}
	record, err := encode(r)
	return SQL(putRecord, int64(key), int64(stage), string(r.State), plain(string(r.To)), started, duration, float64(r.Changes),
		float64(r.Usage.Tokens), r.Usage.Cost, plain(r.Usage.Currency), ended, words(r), record), err
}

// cordonSubject is stored as JSON, since PostgreSQL's text cannot hold every instance id.
type cordonSubject struct {
	Agent      wire.AgentName  `json:"agent"`
	InstanceID wire.InstanceID `json:"instance_id,omitzero"`
}

// PutCordon returns the statement that sets or lifts a cordon.
func PutCordon(namespace wire.Namespace, cordon store.Cordon) (Statement, error) {
	subject, err := encode(cordonSubject{cordon.Agent, cordon.InstanceID})
	if err != nil || cordon.By == nil {
		return SQL(deleteCordon, string(namespace), subject), err
	}
	actor, err := encode(cordon.By)
	return SQL(putCordon, string(namespace), subject, actor), err
}
