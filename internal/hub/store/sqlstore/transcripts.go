package sqlstore

import (
	"context"
	"math"

	"inflight/internal/hub/store"
	"inflight/model/wire"
)

// A chunk names its attempt's boot as well as its key: admissions that a hub could not record may
// be given again, and such an attempt must not show another's transcript.
const (
	nameSpace = "INSERT INTO main.namespaces (id, name, admission, written) VALUES ($1, $2, 0, 0) ON CONFLICT (id) DO NOTHING"
	putChunk  = `INSERT INTO main.chunks (key, first, last, boot, data) VALUES ($1, $2, $3, $4, $5)
		ON CONFLICT (key, first) DO UPDATE SET last = excluded.last, boot = excluded.boot, data = excluded.data`
	ofAttempt = " FROM main.chunks WHERE key = $1 AND $2 IN (boot, '')"
)

var transcriptLane = Lane{Job: "transcripts"}

func sequence(n uint64) int64 { return int64(min(n, math.MaxInt64)) }

// attempt returns the arguments of ofAttempt, and then more.
func (s *Store) attempt(namespace wire.Namespace, ref wire.Ref, more ...any) []any {
	return append([]any{int64(s.space(namespace).key(ref.Admission)), plain(string(ref.Boot))}, more...)
}

// PutChunks implements [store.Transcripts].
func (s *Store) PutChunks(ctx context.Context, chunks []store.Chunk) error {
	var statements []Statement
	named := map[Space]bool{}
	for _, c := range chunks {
		space, err := s.spaceForWriting(c.Namespace)
		if err != nil {
			return err
		}
		if !named[space] {
			named[space] = true
			statements = append(statements, SQL(nameSpace, int64(space), string(c.Namespace)))
		}
		statements = append(statements, SQL(putChunk,
			int64(space.key(c.Ref.Admission)), sequence(c.First), sequence(c.Last), plain(string(c.Ref.Boot)), notNull(c.Data)))
	}
	return s.backend.Write(ctx, transcriptLane, statements)
}

func notNull(data []byte) []byte {
	if data == nil {
		return []byte{}
	}
	return data
}

// ChunkSpans implements [store.Transcripts].
func (s *Store) ChunkSpans(ctx context.Context, namespace wire.Namespace, ref wire.Ref) (spans []store.ChunkSpan, err error) {
	query := SQL("SELECT first, last, octet_length(data)"+ofAttempt+" ORDER BY first", s.attempt(namespace, ref)...)
	err = s.read(ctx, func(ctx context.Context) error {
		return s.backend.Read(ctx, query, func(row Row) error {
			var span store.ChunkSpan
			err := row.Scan(&span.First, &span.Last, &span.Bytes)
			spans = append(spans, span)
			return err
		})
	})
	return spans, err
}

// Chunks implements [store.Transcripts].
func (s *Store) Chunks(ctx context.Context, namespace wire.Namespace, ref wire.Ref, after uint64, maxBytes int) (chunks []store.Chunk, err error) {
	// The sizes come first, so that a server sends no data beyond what is wanted.
	const text = "SELECT first, last, data" + ofAttempt + ` AND first IN (SELECT first FROM (
			SELECT first, sum(octet_length(data)) OVER (ORDER BY first) - octet_length(data) AS earlier` + ofAttempt + ` AND last > $3
		) AS sized WHERE earlier < $4) ORDER BY first`
	err = s.read(ctx, func(ctx context.Context) error {
		return s.backend.Read(ctx, SQL(text, s.attempt(namespace, ref, sequence(after), int64(max(maxBytes, 1)))...), func(row Row) error {
			chunk := store.Chunk{Namespace: namespace, Ref: ref}
			err := row.Scan(&chunk.First, &chunk.Last, &chunk.Data)
			chunks = append(chunks, chunk)
			return err
		})
	})
	return chunks, err
}

// DropChunks implements [store.Transcripts].
func (s *Store) DropChunks(ctx context.Context, namespace wire.Namespace, ref wire.Ref, first, last uint64) error {
	drop := SQL("DELETE"+ofAttempt+" AND first >= $3 AND last <= $4", s.attempt(namespace, ref, sequence(first), sequence(last))...)
	return s.backend.Write(ctx, transcriptLane, []Statement{drop})
}
