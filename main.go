// Inflight is a terminal dashboard for fleets of AI agents, and the control plane under it.
package main

import (
	"os"

	"inflight/internal/cli"
	"inflight/internal/termquiet"
)

func main() {
	termquiet.Restore()
	os.Exit(cli.Main())
}
