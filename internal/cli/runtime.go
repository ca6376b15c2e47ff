package cli

import "github.com/spf13/cobra"

func runtimeCommands() []*cobra.Command { return nil }
