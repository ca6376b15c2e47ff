package cli

import (
	"log/slog"
	"os"

	"github.com/spf13/cobra"

	"inflight/internal/cli/logging"
)

// newLog starts a server's log on stderr, at the level in INFLIGHT_LOG or else at level.
// The caller closes it.
func newLog(c *cobra.Command, level slog.Level) *logging.Log {
	_ = level.UnmarshalText([]byte(os.Getenv("INFLIGHT_LOG"))) // anything else leaves it as it is
	return logging.New(c.ErrOrStderr(), level)
}
