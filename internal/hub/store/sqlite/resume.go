package sqlite

import (
	"context"
	"database/sql"
	"slices"

	"inflight/model/wire"
)

const (
	// crashGap is skipped after an unclean stop. It is more than can be admitted without reaching the disk.
	crashGap      = 100_000
	recentEndings = 256 // for each namespace
	recentNotes   = 256
)

// Resume is what a hub starts from.
type Resume struct {
	Cordons map[CordonKey]wire.Actor
	Ended   []wire.Detail // each namespace's latest rows and all that just became lost, oldest first
	Notes   []wire.Note   // each namespace's latest, oldest first
	Lost    int           // rows that were in flight when the hub died

	admitted map[wire.Namespace]wire.Admission
	floor    wire.Admission
}

// Admission returns the highest admission that the namespace may have used. The next is one more.
func (r Resume) Admission(namespace wire.Namespace) wire.Admission {
	return max(r.admitted[namespace], r.floor)
}

// recover only reads, and queues its changes, so that a hub starts on a full disk too.
func (s *Store) recover() error {
	ctx, run := context.Background(), &s.writer.run
	err := s.reader.QueryRow("SELECT clean, floor, written FROM meta").Scan(&run.clean, &run.floor, &run.written)
	if err != nil {
		return err
	}
	var gap wire.Admission
	if !run.clean {
		gap = crashGap
	}
	run.clean, run.floor = false, run.floor+gap
	s.resume = Resume{Cordons: map[CordonKey]wire.Actor{}, admitted: map[wire.Namespace]wire.Admission{}, floor: run.floor}
	var names []wire.Namespace
	err = each(ctx, s.reader, "SELECT id, name, admission FROM namespaces ORDER BY id", nil, func(rows *sql.Rows) error {
		var id space
		var name wire.Namespace
		var admission wire.Admission
		err := rows.Scan(&id, &name, &admission)
		names = append(names, name)
		s.writer.namespaces[name] = id
		s.resume.admitted[name] = admission + gap
		s.queue.admitted[name] = admission + gap
		return err
	})
	if err != nil {
		return err
	}
	for _, name := range names {
		if err := s.recoverNamespace(ctx, s.writer.namespaces[name]); err != nil {
			return err
		}
	}
	return each(ctx, s.reader, "SELECT namespace, agent, instance, actor FROM cordons", nil, func(rows *sql.Rows) error {
		var key CordonKey
		var actor wire.Actor
		err := rows.Scan(&key.Namespace, &key.Agent, &key.InstanceID, asJSON(&actor))
		s.resume.Cordons[key] = actor
		return err
	})
}

func (s *Store) recoverNamespace(ctx context.Context, id space) error {
	first, last := id.key(0), id.key(maxAdmission)
	const details = `SELECT detail FROM details WHERE key IN (
			SELECT key FROM blocks AS b CROSS JOIN delegations ON key BETWEEN b.id << 8 AND (b.id << 8) + 255
				WHERE b.id BETWEEN ?1 >> 8 AND ?2 >> 8 AND unsettled != zeroblob(32) AND NOT settled
			UNION SELECT * FROM (SELECT key FROM delegations WHERE key BETWEEN ?1 AND ?2 ORDER BY key DESC LIMIT ?3)
		) ORDER BY key`
	err := each(ctx, s.reader, details, []any{first, last, recentEndings}, func(rows *sql.Rows) error {
		var detail wire.Detail
		if err := rows.Scan(asJSON(&detail)); err != nil {
			return err
		}
		if detail.State.Live() {
			s.resume.Lost++
		}
		if !settled(&detail.Delegation) {
			settle(&detail, fromMillis(s.writer.run.written))
			s.queue.restore(detail)
		}
		s.resume.Ended = append(s.resume.Ended, detail)
		return nil
	})
	if err != nil {
		return err
	}
	var notes []wire.Note
	const latest = "SELECT note FROM notes WHERE namespace = ? ORDER BY id DESC LIMIT ?"
	err = each(ctx, s.reader, latest, []any{id, recentNotes}, func(rows *sql.Rows) error {
		notes = append(notes, wire.Note{})
		return rows.Scan(asJSON(&notes[len(notes)-1]))
	})
	slices.Reverse(notes)
	s.resume.Notes = append(s.resume.Notes, notes...)
	return err
}

// settled reports whether the hub has nothing more to learn about how an attempt ended.
func settled(d *wire.Delegation) bool { return !d.State.Live() && d.Stop != wire.StopRequested }

// settle closes what a dead hub left open. The ledger stays as it was last known.
func settle(d *wire.Detail, lastWritten wire.Time) {
	if d.Stop == wire.StopRequested {
		d.Stop = wire.StopUnconfirmed
	}
	if !d.State.Live() {
		return
	}
	d.State, d.Ended = wire.StateLost, lastWritten
	if d.Ended.Before(d.Started.Time) {
		d.Ended = d.Started
	}
	d.Conclusion = "the hub stopped while this was in flight; its outcome is unknown"
	d.Request, d.Asks, d.Hold, d.Children = "", "", nil, nil
}
