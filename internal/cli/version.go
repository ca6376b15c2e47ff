package cli

import (
	"fmt"
	"runtime"

	"github.com/spf13/cobra"

	"inflight/internal/version"
)

func versionLine() string {
	return fmt.Sprintf("%s (commit %s, %s, %s/%s)", version.Release(), version.Commit(), runtime.Version(), runtime.GOOS, runtime.GOARCH)
}

func versionCommand() *cobra.Command {
	return &cobra.Command{
		Use: "version", Short: "Print the version and the commit", Args: cobra.NoArgs,
		RunE: func(c *cobra.Command, _ []string) error {
			_, err := fmt.Fprintln(c.OutOrStdout(), "inflight", versionLine())
			return err
		},
	}
}
