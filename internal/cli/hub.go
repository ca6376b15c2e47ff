package cli

import (
	"context"
	"log/slog"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/spf13/cobra"

	"inflight/internal/config"
	"inflight/internal/hub"
	"inflight/internal/version"
)

// A hub's live heap is small and turns over fast, so Go's default of 100 would have it collecting all the time.
const hubGCPercent = 200

func hubCommand() *cobra.Command {
	var path string
	command := &cobra.Command{
		Use:   "hub",
		Short: "Run the control plane",
		Long: `Run the control plane: registry, router and policy. It reads OpenAB's cp.toml.

Edits to the file take effect as it runs, and SIGHUP forces a read. SIGTERM or SIGINT drains the
work in flight; a second one exits at once.

Hubs whose files have the same [history] url share that PostgreSQL database: one is active, and the
others stand by to take over.`,
		Example: "  inflight hub -c cp.toml",
		Args:    cobra.NoArgs,
		RunE:    func(c *cobra.Command, _ []string) error { return runHub(c, path) },
	}
	command.PersistentFlags().StringVarP(&path, "config", "c", "cp.toml", "the hub's `file`")
	_ = command.MarkPersistentFlagFilename("config", "toml") // fails only for an unknown flag
	command.AddCommand(testNotifyCommand(&path), backupCommand(&path), importCommand(&path))
	return command
}

// server is a hub on its own, or a member of several that share a database.
type server interface {
	MetricsURL() string
	Reload(config.Hub) error
	Reject(error) error
	Shutdown(context.Context) error
}

func startHub(o hub.Options) (server, error) {
	if o.Config.History.URL != "" {
		m, err := hub.Join(o)
		if err != nil {
			return nil, err
		}
		o.Log.Info("listening", "addr", m.Addr().String(), "url", m.URL(), "version", version.Release())
		return m, nil
	}
	h, err := hub.Start(o)
	if err != nil {
		return nil, err
	}
	o.Log.Info("listening", "addr", h.Addr().String(), "url", h.URL(), "boot", h.Boot(), "version", version.Release())
	return h, nil
}

func runHub(command *cobra.Command, path string) error {
	stop, reload := make(chan os.Signal, 2), make(chan os.Signal, 1)
	signal.Notify(stop, syscall.SIGTERM, syscall.SIGINT)
	signal.Notify(reload, syscall.SIGHUP)
	surviveClosedOutput() // a log reader that goes away must not end the fleet's work

	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(hubGCPercent)
	}

	output := newLog(command, slog.LevelInfo)
	defer output.Close()
	log := output.Logger
	memo := config.NewMemo(path, config.LoadHub)
	cfg, warnings, err := memo.Get()
	if err != nil {
		return err
	}
	warnings.Log(log)
	h, err := startHub(hub.Options{Config: cfg, Log: log})
	if err != nil {
		return err
	}
	if url := h.MetricsURL(); url != "" {
		log.Info("serving metrics", "url", url)
	}

	watching, stopWatching := context.WithCancel(command.Context())
	defer stopWatching()
	go memo.Watch(watching, config.WatchOptions[config.Hub]{
		Apply: func(cfg config.Hub, warnings config.Warnings) {
			warnings.Log(log)
			_ = h.Reload(cfg) // the hub logs a refusal, and shows it to watchers
		},
		Reject: func(err error) { _ = h.Reject(err) },
		Force:  reload,
	})

	log.Info("stopping", "signal", (<-stop).String())
	stopWatching()
	go func() {
		number, _ := (<-stop).(syscall.Signal)
		os.Exit(128 + int(number))
	}()
	return h.Shutdown(command.Context())
}
