package cli

import (
	"github.com/spf13/cobra"

	"inflight/internal/config"
	"inflight/internal/recording"
	"inflight/ui"
)

func replayCommand() *cobra.Command {
	var flags hubFlags
	command := &cobra.Command{
		Use:     "replay FILE",
		Short:   "Play a recording in the dashboard, read-only",
		Example: "  inflight --record night.jsonl\n  inflight replay night.jsonl",
		Args:    cobra.ExactArgs(1),
	}
	flags.registerFile(command)
	screen := screenFlags{lookFlags: addLookFlags(command)}
	command.RunE = func(c *cobra.Command, args []string) error {
		file, _, err := flags.load()
		if err != nil {
			return err
		}
		player, err := recording.Open(config.ExpandHome(args[0]), nil)
		if err != nil {
			return err
		}
		defer player.Close()
		session := ui.Session{Source: player, Player: player, ReadOnly: true, Badge: "REPLAY", Problem: player.Problem}
		if player.Redacted() {
			session.Badge += ", REDACTED"
		}
		ctx, stop := interruptible(c)
		defer stop()
		err = screen.show(ctx, file, func(options *ui.Options) {
			options.Open = func(string) (ui.Session, error) { return session, nil }
		})
		if problem := player.Problem(); problem != nil {
			note(c, "%v", problem)
		}
		return err
	}
	return command
}
