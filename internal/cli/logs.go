package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"inflight/internal/export"
	"inflight/internal/rules/talk"
	"inflight/internal/rules/transcript"
	"inflight/model/wire"
)

const (
	// An ending is known a moment before the worker has stopped the agent and sent the last entries.
	lastEntriesWait = 15 * time.Second
	followPatience  = 10 * time.Minute
)

// transcriptCommand makes a command that reads the transcript of the delegation that its argument names.
func transcriptCommand(command *cobra.Command, run func(ctx context.Context, t *openTranscript) error) *cobra.Command {
	command.Args = cobra.MatchAll(cobra.ExactArgs(1), noneEmpty)
	flags := addConnectFlags(command, needs{socket: readsWhole, afterUp: true})
	command.RunE = func(c *cobra.Command, args []string) error {
		return flags.connect(c, func(ctx context.Context, conn *connection) error {
			if conn.Link().Stock {
				return errors.New("a stock hub keeps no transcripts; inflight hub does")
			}
			// This pins an id to one attempt, so that a later one with the same id is never mixed in.
			detail, err := conn.describeTyped(ctx, args[0])
			if err != nil {
				return err
			}
			if talk.OnOlderWorker(conn.Fleet, &detail.Delegation) {
				return fmt.Errorf("%s has no transcript: %s is a stock worker or an older inflight, which sends none; see \"inflight describe\"",
					detail.Label(), detail.To.In(detail.Namespace))
			}
			_ = conn.observer.Close() // following can take hours, and an observer has few connections
			reader := transcript.Reader{Source: conn.writer, Ref: detail.Ref}
			return run(ctx, &openTranscript{Reader: reader, command: c, json: conn.format == export.JSON, ended: !detail.State.Live(), follows: detail.Follows})
		})
	}
	return command
}

// openTranscript is one attempt's transcript, being read by a command.
type openTranscript struct {
	transcript.Reader
	command *cobra.Command
	json    bool
	ended   bool     // when the command began
	follows wire.Ref // the attempt whose session it continues, if any
}

// read gives each what there is now, and for ended work whatever is still on its way.
func (t *openTranscript) read(ctx context.Context, each func([]wire.Entry) error) error {
	if err := t.Present(ctx, each); err != nil {
		return err
	}
	if !t.ended {
		if t.After == 0 {
			note(t.command, "%s has no transcript yet", t.Ref.Label())
		}
		return nil
	}
	patient, stop := context.WithTimeout(ctx, lastEntriesWait)
	defer stop()
	err := t.follow(patient, each)
	if err != nil && ctx.Err() == nil && patient.Err() != nil {
		note(t.command, "%s has ended, and its worker has yet to send the rest of its transcript", t.Ref.Label())
		return nil
	}
	return err
}

// follow reads to the end. It goes on from the same entry after a dropped link or a restart of the hub.
func (t *openTranscript) follow(ctx context.Context, each func([]wire.Entry) error) error {
	for !t.Over {
		var entries []wire.Entry
		err := retry(ctx, t.command, followPatience, isTransient, func() (err error) {
			entries, err = t.Next(ctx)
			return err
		})
		if err == nil {
			err = each(entries)
		}
		if err != nil {
			return err
		}
	}
	if t.After == 0 {
		return fmt.Errorf("%s has no transcript: %s", t.Ref.Label(), transcript.WhyNone)
	}
	return nil
}

func logsCommand() *cobra.Command {
	var follow bool
	command := transcriptCommand(&cobra.Command{
		Use:   "logs REF",
		Short: "Print a delegation's transcript: what its agent said and did",
		Long:  "Print a delegation's transcript. REF is id#admission, or an id alone for its latest attempt.\nWith -o json it is one entry a line, numbered by seq.",
		Example: `  inflight logs migrate-7f3a
  inflight logs -f 'migrate-7f3a#412'
  inflight logs migrate-7f3a -o json | jq -r 'select(.kind == "stderr").text'`,
	}, func(ctx context.Context, t *openTranscript) error { return t.printLogs(ctx, follow) })
	command.Flags().BoolVarP(&follow, "follow", "f", false, "go on printing until the delegation ends")
	return command
}

func (t *openTranscript) printLogs(ctx context.Context, follow bool) error {
	out := t.command.OutOrStdout()
	var fold transcript.Fold
	var printer transcript.Printer
	each := func(entries []wire.Entry) error {
		if t.json {
			return export.Lines(out, entries)
		}
		if fold.Add(entries...); !follow {
			return nil
		}
		_, err := io.WriteString(out, printer.Print(&fold, false))
		printer.Forget(&fold)
		return err
	}
	read := t.read
	if follow {
		read = t.follow
	}
	err := read(ctx, each)
	if t.Over {
		fold.Close()
	}
	if follow && ctx.Err() != nil { // ctrl+c is how following is stopped
		err = nil
	}
	_, writeErr := io.WriteString(out, printer.Print(&fold, true))
	return cmp.Or(err, writeErr)
}

func diffCommand() *cobra.Command {
	return transcriptCommand(&cobra.Command{
		Use:   "diff REF",
		Short: "Print what a delegation changed, as a unified diff",
		Long: `Print what a delegation changed. For work in a worktree it is git's own diff. Otherwise it is the
agent's account of its edits, which leaves out what its commands changed.`,
		Example: `  inflight diff migrate-7f3a
  inflight diff migrate-7f3a | git apply`,
	}, func(ctx context.Context, t *openTranscript) error {
		var fold transcript.Fold
		if err := t.read(ctx, fold.Take); err != nil || t.After == 0 { // with no transcript, read has said why
			return err
		}
		return t.printDiff(fold.Changes())
	})
}

func (t *openTranscript) printDiff(changes transcript.Changes) error {
	if t.json {
		return export.Lines(t.command.OutOrStdout(), changes.Records())
	}
	patch := changes.Unified()
	safe := safeSource(patch)
	notes := append([]string{changes.Source()}, changes.Caveats...)
	if len(changes.Files) == 0 {
		notes[0] = changes.Nothing() + ". " + notes[0]
	}
	if t.follows != (wire.Ref{}) {
		notes = append(notes, "It is a follow-up: for the earlier changes, see inflight diff "+pasteable(t.follows.Label())+".")
	}
	if safe != patch {
		notes = append(notes, "Its control characters are shown as symbols; -o json has the exact text.")
	}
	note(t.command, "%s", strings.Join(notes, " "))
	_, err := io.WriteString(t.command.OutOrStdout(), safe)
	return err
}
