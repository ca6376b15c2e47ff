package cli

import (
	"cmp"
	"context"
	"errors"
	"os"
	"runtime/debug"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"inflight/internal/config"
	"inflight/internal/recording"
	"inflight/internal/secret"
	"inflight/ui"
)

// A dashboard stays open all day, and Go's default would let its heap grow to twice what it holds.
const gcPercent = 40

// screenFlags are those of every command that opens the dashboard on a live fleet.
type screenFlags struct {
	*lookFlags
	record string
	redact bool
	keys   func(context string) []secret.Key // to strike out of a recording; may be nil
}

func addScreenFlags(c *cobra.Command) *screenFlags {
	f := &screenFlags{lookFlags: addLookFlags(c)}
	c.Flags().StringVar(&f.record, "record", "", "record what the dashboard sees in this new `file`, for inflight replay")
	c.Flags().BoolVar(&f.redact, "redact", false, "leave prompts, results and paths out of the recording")
	return f
}

func needTerminal() error {
	if !stdinIsTerminal() || !term.IsTerminal(int(os.Stdout.Fd())) {
		return errors.New("the dashboard needs a terminal; in a script use 'inflight get', and over ssh add -t")
	}
	if os.Getenv("TERM") == "dumb" {
		return errors.New("the dashboard cannot draw on a terminal with TERM=dumb; use 'inflight get' or 'inflight events'")
	}
	return nil
}

// show runs the dashboard, with the sessions that complete adds to its options.
func (f *screenFlags) show(ctx context.Context, file config.Dashboard, complete func(*ui.Options)) error {
	if f.redact && f.record == "" {
		return usagef("--redact needs --record")
	}
	options, err := f.options(file)
	if err != nil {
		return err
	}
	if err := cmp.Or(options.Check(), needTerminal()); err != nil {
		return err
	}
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}
	complete(&options)
	if f.record == "" {
		return ui.Run(ctx, options)
	}
	recorder, err := recording.Create(config.ExpandHome(f.record), recording.Options{Redact: f.redact})
	if err != nil {
		return err
	}
	open := options.Open
	options.Open = func(name string) (ui.Session, error) {
		session, err := open(name)
		if err != nil {
			return session, err
		}
		var keys []secret.Key
		if f.keys != nil {
			keys = f.keys(name)
		}
		session.Source, session.Problem = recorder.Wrap(session.Source, keys...), recorder.Err
		session.Recording = func() bool { return recorder.Err() == nil }
		return session, nil
	}
	return errors.Join(ui.Run(ctx, options), recorder.Close())
}
