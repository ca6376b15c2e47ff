package cli

import (
	"context"
	"log/slog"
	"os"
	"os/signal"
	"sync"
	"syscall"

	"github.com/spf13/cobra"

	"inflight/internal/config"
	"inflight/internal/node"
	"inflight/internal/transport/socket"
)

func runCommand() *cobra.Command {
	var file, socketPath string
	command := &cobra.Command{
		Use:   "run",
		Short: "Run a primary or a worker",
		Long: `Run a primary or a worker, from an OpenAB runtime file. "inflight init" writes one of each.

Edits to the file apply to later work; SIGHUP forces a read. On SIGTERM or SIGINT a worker takes
nothing new and finishes its work, for up to drain_secs; a second signal ends that work at once.
Each runtime of one user on one host needs a socket of its own.`,
		Example: `  inflight run -c primary.toml
  inflight run -c worker.toml --socket ~/.openab/run/builder.sock`,
		Args: cobra.NoArgs,
		RunE: func(c *cobra.Command, _ []string) error {
			log := newLog(c, slog.LevelInfo)
			defer log.Close()
			return runNode(c.Context(), config.ExpandHome(file), config.ExpandHome(socketPath), log.Logger)
		},
	}
	command.Flags().StringVarP(&file, "config", "c", "config.toml", "the runtime's `file`")
	command.Flags().StringVar(&socketPath, "socket", "",
		"`path` to listen on (default [socket] path, else $"+socket.PathVariable+", else ~/.openab/run/agent.sock)")
	return command
}

func runNode(ctx context.Context, file, socketPath string, log *slog.Logger) error {
	stops, hangups := make(chan os.Signal, 2), make(chan os.Signal, 1)
	signal.Notify(stops, syscall.SIGTERM, syscall.SIGINT)
	signal.Notify(hangups, syscall.SIGHUP)
	surviveClosedOutput() // a log reader that goes away must not end the work

	memo := config.NewMemo(file, config.LoadRuntime)
	settings, warnings, err := memo.Get()
	if err != nil {
		return err
	}
	warnings.Log(log)
	var helpers sync.WaitGroup
	defer helpers.Wait()
	ctx, abort := context.WithCancel(ctx)
	defer abort()
	running, err := node.Start(ctx, node.Options{Config: settings, Socket: socketPath, Log: log, Reread: func() (config.Runtime, error) {
		settings, _, err := config.LoadRuntime(file) // the watcher reports the warnings
		return settings, err
	}})
	if err != nil {
		return err
	}
	helpers.Go(func() { followRuntimeFile(ctx, memo, running, hangups, log) })

	log.Info("stopping; a second signal ends any work at once", "signal", <-stops)
	helpers.Go(func() {
		select {
		case <-stops:
			abort()
		case <-ctx.Done():
		}
	})
	running.Close()
	return nil
}

func followRuntimeFile(ctx context.Context, memo *config.Memo[config.Runtime], running *node.Node, force <-chan os.Signal, log *slog.Logger) {
	reject := func(err error) { log.Error("keeping the last good configuration", "error", err) }
	memo.Watch(ctx, config.WatchOptions[config.Runtime]{
		Force:  force,
		Reject: reject,
		Apply: func(settings config.Runtime, warnings config.Warnings) {
			warnings.Log(log)
			if err := running.Reload(settings); err != nil {
				reject(err)
				return
			}
			log.Info("reloaded the configuration")
		},
	})
}
