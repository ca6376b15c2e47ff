package river

import (
	"context"
	"log/slog"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivermigrate"

	"inflight/internal/testkit"
)

type task struct {
	Prompt string `json:"prompt"`
}

func (task) Kind() string { return "task" }

// startRiver gives River its shortest cooldown, and a connection for each sender.
func startRiver(b *testing.B, url string, on events) queue {
	ctx := b.Context()
	pool := testkit.Value(pgxpool.New(ctx, url+"&pool_max_conns=72"))
	driver, quiet := riverpgxv5.New(pool), slog.New(slog.DiscardHandler)
	testkit.Value(testkit.Value(rivermigrate.New(driver, &rivermigrate.Config{Logger: quiet})).Migrate(ctx, rivermigrate.DirectionUp, nil))
	workers := river.NewWorkers()
	river.AddWorker(workers, river.WorkFunc(func(context.Context, *river.Job[task]) error {
		on.started()
		return nil
	}))
	client := testkit.Value(river.NewClient(driver, &river.Config{
		FetchCooldown: time.Millisecond, Logger: quiet, Workers: workers,
		Queues: map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: slots}},
	}))
	completed, unsubscribe := client.SubscribeConfig(&river.SubscribeConfig{ChanSize: jobs, Kinds: []river.EventKind{river.EventKindJobCompleted}})
	go func() {
		for range completed {
			on.finished()
		}
	}()
	testkit.Must(b, client.Start(ctx))
	return queue{
		send: func(int, int) error {
			_, err := client.Insert(ctx, task{prompt}, nil)
			return err
		},
		stop: func() {
			unsubscribe()
			testkit.Must(b, client.Stop(ctx))
			pool.Close()
		},
	}
}
