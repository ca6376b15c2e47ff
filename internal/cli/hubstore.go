package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"inflight/internal/config"
	"inflight/internal/hub/store/postgres"
	"inflight/internal/hub/store/sqlite"
	"inflight/internal/text"
)

func backupCommand(path *string) *cobra.Command {
	return &cobra.Command{
		Use:   "backup FILE",
		Short: "Copy the hub's SQLite history to a new file, while it runs",
		Long: `Copy the history that the hub's file names to FILE, which must not exist yet and gets mode 0600.
The copy is one moment of the history. It holds up no running hub, and finishes however busy that is.`,
		Example: "  inflight hub backup -c cp.toml /var/backups/history-monday.db",
		Args:    cobra.ExactArgs(1),
		RunE: func(c *cobra.Command, args []string) error {
			cfg, _, err := config.LoadHub(*path)
			switch {
			case err != nil:
				return err
			case cfg.History.URL != "":
				return fmt.Errorf("%s keeps its history in PostgreSQL; back the whole database up with pg_dump", *path)
			case cfg.History.Path == "":
				return fmt.Errorf("%s has no [history] path, so there is nothing to back up", *path)
			}
			ctx, stop := interruptible(c)
			defer stop()
			return sqlite.Backup(ctx, cfg.History.Path, args[0])
		},
	}
}

func importCommand(path *string) *cobra.Command {
	return &cobra.Command{
		Use:   "import FILE",
		Short: "Copy a stopped hub's SQLite history into PostgreSQL",
		Long: `Copy the SQLite history in FILE, queue and running work included, into the empty database that
[history] url names in the hub's file. Stop every hub first. Each row is read back and compared, and
nothing is kept unless all arrived whole. A FILE of format 1 is first migrated, as a hub would.`,
		Example: "  inflight hub import -c cp.toml /var/lib/inflight/history.db",
		Args:    cobra.ExactArgs(1),
		RunE:    func(c *cobra.Command, args []string) error { return importHistory(c, *path, args[0]) },
	}
}

func importHistory(c *cobra.Command, path, file string) (err error) {
	cfg, _, err := config.LoadHub(path)
	if err != nil {
		return err
	}
	if cfg.History.URL == "" {
		return fmt.Errorf("%s names no database to copy into; put a url in place of its [history] path", path)
	}
	database, err := postgres.Open(cfg.History.URL)
	if err != nil {
		return err
	}
	defer database.Close()
	source, err := sqlite.OpenToCopy(file)
	if errors.Is(err, sqlite.ErrInUse) {
		return fmt.Errorf("a hub is using %s; stop it first", file)
	} else if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, source.Close()) }()
	ctx, stop := interruptible(c)
	defer stop()
	tables, err := database.CopyFrom(ctx, source)
	if _, held := errors.AsType[*postgres.HeldError](err); held {
		return fmt.Errorf("%w; stop every hub first", err)
	} else if err != nil {
		return err
	}
	for _, t := range tables {
		fmt.Fprintf(c.OutOrStdout(), "%-12s %s\n", t.Table, text.Plural(t.Rows, "row"))
	}
	fmt.Fprintf(c.OutOrStdout(), "copied into %s, and read back whole\n", database)
	return nil
}
