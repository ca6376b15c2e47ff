package sqlstore

import (
	"fmt"
	"hash/crc32"
	"strings"

	"inflight/internal/hub/store/history"
	"inflight/internal/hub/work"
	"inflight/internal/query"
	"inflight/model/wire"
)

// The words column holds a row's searchable text, case-folded, for one full-text index to cover.
// Each field that is set has a line, marked with a capital letter, which folded text cannot hold:
//
//	\nI=job-7\nS=failed\nT=db-1\nL=team\tstorage\n
//
// The marks are stored, so they never change. A filter on a field that has none still works, but
// reads every row. Give a mark to a new field only if no row from before has a value for it.
var marks = []struct {
	field query.Name
	mark  string
}{
	{query.ID, "\nI="}, {query.State, "\nS="}, {query.From, "\nF="}, {query.To, "\nT="}, {query.Instance, "\nN="},
	{query.Prompt, "\nP="}, {query.Activity, "\nA="}, {query.ErrorText, "\nE="}, {query.Stop, "\nO="}, {query.By, "\nB="},
	{query.Profile, "\nM="}, {query.Location, "\nW="}, {query.Parent, "\nU="}, {query.RetryOf, "\nR="},
	{query.Fingerprint, "\nH="}, {history.Ledger, "\nG="},
}

const (
	labelMark    = "\nL="
	spawnKeyMark = "\nK="
)

func markOf(field query.Name) (string, bool) {
	for _, m := range marks {
		if m.field == field {
			return m.mark, true
		}
	}
	return "", false
}

func words(r *work.Record) string {
	var text strings.Builder
	text.Grow(512)
	for _, m := range marks {
		if value := history.Reader.Text[m.field](r); value != "" {
			text.WriteString(m.mark)
			text.WriteString(folded(value))
		}
	}
	for key, value := range r.Target.Labels {
		text.WriteString(labelStart(key) + folded(value))
	}
	if r.Custody.Key != "" {
		text.WriteString(spawnKeyLine(r.Custody.Key))
	}
	text.WriteByte('\n')
	return text.String()
}

func labelStart(key string) string { return labelMark + folded(key) + "\t" }

// spawnKeyLine is a checksum, which is shorter than the key and finds its row as well.
func spawnKeyLine(key wire.SpawnKey) string {
	return fmt.Sprintf("%s%08x", spawnKeyMark, crc32.ChecksumIEEE([]byte(key)))
}

// folded folds case, and turns every control character into U+0001, so that no value can break a line
// or forge a mark. No match is lost, since a filter cannot hold a control character.
func folded(value string) string {
	return query.Fold(strings.Map(func(r rune) rune {
		if r < ' ' {
			return 1
		}
		return r
	}, value))
}

// plain returns valid UTF-8 with no NUL, which is all that a column of text can hold.
func plain(value string) string { return strings.Map(func(r rune) rune { return max(r, 1) }, value) }
