package notify

import (
	"fmt"
	"strings"

	"inflight/internal/config"
	"inflight/internal/text"
	"inflight/model/wire"
)

const (
	messageVersion = 1
	maxDigestRows  = 20 // given in full; the rest are there by id
)

// Event says what has happened to an alert.
type Event string

// The events.
const (
	Firing   Event = "firing"
	Resolved Event = "resolved"
)

// AlertID is random for each time that a row fires, and comes again when it is resolved.
type AlertID string

// Header is what a [Notification] and a [Digest] both have.
type Header struct {
	Version   int            `json:"version"`
	Event     Event          `json:"event"`
	Rule      string         `json:"rule"`
	Namespace wire.Namespace `json:"namespace"`
	At        wire.Time      `json:"ts"`
	Subject   string         `json:"subject"` // one line, like Reason; both hold remote text
	Reason    string         `json:"reason"`
	Command   string         `json:"command"` // shows the rows
}

// Notification is the JSON about one row.
type Notification struct {
	Header
	ID AlertID `json:"id"`
	Row
	Withheld bool `json:"withheld,omitzero"` // metadata_only removed the texts
	Test     bool `json:"test,omitzero"`
}

// Digest is the JSON about many rows at once.
type Digest struct {
	Header
	Count int            `json:"count"`
	IDs   []AlertID      `json:"ids"`
	First []Notification `json:"first"`
}

// message is one delivery: a [Notification] or a [Digest].
type message interface{ chatText() string }

// about fills in all that follows from the row.
func (n Notification) about(row Row) Notification {
	n.Version, n.Row, n.Namespace = messageVersion, row, row.key().namespace
	n.Subject, n.Reason, n.Command = row.subject(), row.reason(n.At.Time), row.command()
	return n
}

func messageOf(rule config.NotifyRule, batch []*record) message {
	if len(batch) == 1 {
		return batch[0].Notification
	}
	d := Digest{Header: batch[0].Header, Count: len(batch)}
	d.Subject = text.Count(len(batch)) + " " + string(rule.On)
	d.Reason = "now match " + rule.When
	if d.Event == Resolved {
		d.Reason = "have ended or no longer match " + rule.When
	}
	d.Command = fmt.Sprintf("inflight get %s -- '%s'", rule.On, strings.ReplaceAll(rule.When, "'", `'\''`))
	for i, rec := range batch {
		d.IDs = append(d.IDs, rec.ID)
		if i < maxDigestRows {
			d.First = append(d.First, rec.Notification)
		}
	}
	return d
}

func encode[T any](value T) []byte {
	body, _ := wire.Marshal(value) // every value was either read from JSON or made by the hub
	return append(body, '\n')
}
