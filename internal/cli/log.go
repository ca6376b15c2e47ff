package cli

import (
	"log/slog"
	"os"

	"github.com/spf13/cobra"

	"inflight/internal/logging"
)

// newLog starts a server's log on stderr, at the level in INFLIGHT_LOG. The caller closes it.
func newLog(c *cobra.Command) *logging.Log {
	var level slog.Level
	_ = level.UnmarshalText([]byte(os.Getenv("INFLIGHT_LOG"))) // anything else means info
	return logging.New(c.ErrOrStderr(), level)
}
