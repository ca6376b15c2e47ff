package sqlstore

import (
	"context"

	"inflight/internal/hub/store"
)

// Notices implements [store.Notices].
func (s *Store) Notices(ctx context.Context) (notices []store.Notice, err error) {
	err = s.read(ctx, func(ctx context.Context) error {
		return s.backend.Read(ctx, SQL("SELECT key, body FROM main.notices ORDER BY key"), func(row Row) error {
			var key, body []byte
			err := row.Scan(&key, &body)
			notices = append(notices, store.Notice{Key: string(key), Body: body})
			return err
		})
	})
	return notices, err
}

// SaveNotices implements [store.Notices]. Keys are stored as bytes, so that any string will do.
func (s *Store) SaveNotices(ctx context.Context, put []store.Notice, remove []string) error {
	var statements []Statement
	for _, key := range remove {
		statements = append(statements, SQL("DELETE FROM main.notices WHERE key = $1", []byte(key)))
	}
	for _, notice := range put {
		const text = "INSERT INTO main.notices (key, body) VALUES ($1, $2) ON CONFLICT (key) DO UPDATE SET body = excluded.body"
		statements = append(statements, SQL(text, []byte(notice.Key), notNull(notice.Body)))
	}
	return s.backend.Write(ctx, Lane{Job: "notices"}, statements)
}
