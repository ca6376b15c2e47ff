package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"inflight/internal/export"
	"inflight/internal/text"
	"inflight/internal/transcript"
	"inflight/model/wire"
)

const (
	// An ending is known a moment before the worker has stopped the agent and sent the last entries.
	lastEntriesWait = 15 * time.Second
	followRetry     = time.Second
	followPatience  = 10 * time.Minute
)

// transcriptCommand makes a command that reads the transcript of the delegation that its argument names.
func transcriptCommand(command *cobra.Command, run func(ctx context.Context, t *openTranscript) error) *cobra.Command {
	command.Args, command.ValidArgsFunction = cobra.MatchAll(cobra.ExactArgs(1), noneEmpty), cobra.NoFileCompletions
	flags := addReadFlags(command)
	command.RunE = func(c *cobra.Command, args []string) error {
		if flags.format == export.CSV {
			return usagef("%s has no CSV form; use -o json", c.Name())
		}
		ctx, stop := interruptible(c)
		defer stop()
		s, err := flags.settings()
		if err != nil {
			return err
		}
		t := &openTranscript{command: c, json: flags.format == export.JSON}
		if err := s.read(ctx, func(r reading) error { return t.find(ctx, r, args[0]) }); err != nil {
			return err
		}
		w, err := s.writer(ctx)
		if errors.Is(err, errNoSocket) {
			return errors.New("transcripts are for a delegation's initiator and operators, not observers; give --socket with a primary's socket, or --operator with a primary's name and key")
		} else if err != nil {
			return err
		}
		defer w.close()
		if w.private != nil {
			if err := w.private.Connected(ctx); err != nil {
				return err
			}
		}
		t.Source = w.Operator
		return run(ctx, t)
	}
	flags.alsoAfterUp(command)
	return command
}

// openTranscript is one attempt's transcript, being read by a command.
type openTranscript struct {
	transcript.Reader
	command *cobra.Command
	json    bool
	ended   bool // when the command began
}

// find pins an id to one attempt, so that a later one with the same id is never mixed in.
func (t *openTranscript) find(ctx context.Context, r reading, typed string) error {
	if r.Link().Stock {
		return errors.New("a stock hub keeps no transcripts; inflight hub does")
	}
	detail, err := r.describe(ctx, parseRef(typed))
	t.Ref, t.ended = detail.Ref, !detail.State.Live()
	return err
}

// read gives each what there is now, and for ended work whatever is still on its way.
func (t *openTranscript) read(ctx context.Context, each func([]wire.Entry) error) error {
	if err := t.Present(ctx, each); err != nil || !t.ended {
		return err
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
	var failingSince time.Time
	for !t.Over {
		entries, err := t.Next(ctx)
		switch {
		case err == nil:
			failingSince = time.Time{}
			if err := each(entries); err != nil {
				return err
			}
			continue
		case ctx.Err() != nil, isFinal(err):
			return err
		case failingSince.IsZero():
			failingSince = time.Now()
			note(t.command, "Waiting to go on: %s", wire.Headline(err.Error()))
		case time.Since(failingSince) > followPatience:
			return err
		}
		select {
		case <-time.After(followRetry):
		case <-ctx.Done():
		}
	}
	if t.After == 0 {
		return fmt.Errorf("%s has no transcript: %s", t.Ref.Label(), transcript.WhyNone)
	}
	return nil
}

// isFinal tells a refusal from a link that may come back. A socket that is gone belonged to a runtime that has quit.
func isFinal(err error) bool {
	code := wire.CodeOf(err)
	return code == wire.CodeNotFound || code == wire.CodePolicyDenied || code == wire.CodeMethodNotFound || errors.Is(err, os.ErrNotExist)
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
	return errors.Join(err, writeErr)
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
		if err := t.read(ctx, fold.Take); err != nil {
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
	safe := safePatch(patch)
	notes := append([]string{changes.Source()}, changes.Caveats...)
	if len(changes.Files) == 0 {
		notes[0] = changes.Nothing() + ". " + notes[0]
	}
	if safe != patch {
		notes = append(notes, "Its control characters are shown as symbols; -o json has the exact text.")
	}
	note(t.command, "%s", strings.Join(notes, " "))
	_, err := io.WriteString(t.command.OutOrStdout(), safe)
	return err
}

// safePatch keeps tabs and CRLF, without which a patch would not apply.
func safePatch(patch string) string {
	var out strings.Builder
	for line := range strings.Lines(patch) {
		content := strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r")
		cells := strings.Split(content, "\t")
		for i := range cells {
			cells[i] = text.Line(cells[i])
		}
		out.WriteString(strings.Join(cells, "\t") + line[len(content):])
	}
	return out.String()
}
