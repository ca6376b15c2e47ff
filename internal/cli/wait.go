package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"inflight/internal/export"
	"inflight/internal/text"
	"inflight/model"
	"inflight/model/wire"
)

const (
	recallWait = 2 * time.Minute // for the socket's runtime to be back on the hub that we already see
	waitPace   = time.Second     // between questions that no change has prompted
)

func waitCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "wait REF...",
		Short: "Wait for delegations to end, and print their whole results",
		Long: `Wait for delegations to end, through restarts of the hub, and print their whole results in the
order given. It exits 0 only if all of them completed. Interrupting it cancels nothing.

REF is id#admission, or an id alone for its latest attempt. Work that has already ended is printed
at once. A whole result is for its initiator and operators, so this needs --socket or --operator.`,
		Example: `  inflight wait "$(inflight spawn --target builder --prompt 'Run the tests.')"
  inflight wait lint 'build#12' -o json | jq -r '.[].state'`,
		Args: cobra.MatchAll(cobra.MinimumNArgs(1), noneEmpty),
	}
	flags := addConnectFlags(command, needs{socket: readsWhole, afterUp: true, patient: true})
	command.RunE = func(c *cobra.Command, args []string) error {
		return flags.connect(c, func(ctx context.Context, conn *connection) error {
			refs := make([]wire.Ref, len(args))
			for i, typed := range args {
				var err error
				if refs[i], err = conn.resolve(ctx, typed); err != nil {
					return err
				}
			}
			return waitFor(ctx, conn, refs)
		})
	}
	return command
}

// awaited is one delegation's ending, with its texts uncut.
type awaited struct {
	wire.Delegation
	Result *string `json:"result,omitzero"`
	Error  string  `json:"error,omitzero"`
	// Unread says why the ending, or its whole text, could not be read.
	Unread string `json:"unread,omitzero"`
}

// failure is empty for work that completed, and whose result was read.
func (a awaited) failure() string {
	switch {
	case a.State == "" && strings.HasPrefix(a.Unread, refName(a.Ref)+" "): // the hub's refusal names it
		return a.Unread
	case a.Unread != "" && (a.State == "" || a.State.Live()):
		return refName(a.Ref) + ": " + a.Unread
	case a.Unread != "":
		return fmt.Sprintf("%s: %s, but its whole text cannot be read: %s", refName(a.Ref), a.State, a.Unread)
	case a.State == wire.StateCompleted:
		return ""
	}
	return fmt.Sprintf("%s: %s%s", refName(a.Ref), a.State, text.Prefixed(": ", cmp.Or(a.Error, a.Conclusion)))
}

// waiter follows delegations to their ends. The watch only says when to ask: the hub's own record
// decides, because work may end while we are not connected.
type waiter struct {
	*connection
	items []awaited
	away  bool                        // the user has been told that the hub is away
	held  map[wire.Ref]wire.RequestID // the last hold of each that the user was told of
}

func waitFor(ctx context.Context, conn *connection, refs []wire.Ref) error {
	switch {
	case conn.Link().Stock:
		return errors.New("a stock hub keeps no endings to wait for; use \"inflight agent status\" on the initiator's socket, or run inflight hub")
	case conn.access.Socket == model.SocketStock:
		return errors.New("a stock runtime cannot read a whole result; use --operator, or the socket of inflight run")
	}
	w := &waiter{connection: conn, held: map[wire.Ref]wire.RequestID{}}
	for _, ref := range refs { // each is fixed to one attempt before any is waited for
		item := awaited{Delegation: wire.Delegation{Ref: ref}}
		if err := w.ask(ctx, &item, func(wire.State) bool { return true }); err != nil {
			return err
		}
		if !slices.ContainsFunc(w.items, func(other awaited) bool { return other.Ref == item.Ref }) {
			w.items = append(w.items, item)
		}
	}
	w.noteUnreadable()
	return w.run(ctx)
}

func (w *waiter) run(ctx context.Context) error {
	var failures []string
	var printErr error
	for i := range w.items {
		item := &w.items[i]
		if err := w.finish(ctx, item); err != nil {
			return err
		}
		if failure := item.failure(); failure != "" {
			failures = append(failures, failure)
		}
		if w.format == export.Table {
			printErr = cmp.Or(printErr, w.print(*item, i))
			item.Result = nil // so that many long results are not held at once
		}
	}
	if w.format == export.JSON {
		printErr = printJSON(w.command, w.items)
	}
	switch {
	case len(failures) == 0:
		return printErr
	case len(w.items) == 1:
		return errors.New(failures[0])
	}
	return fmt.Errorf("%d of %d did not complete\n%s", len(failures), len(w.items), strings.Join(failures, "\n"))
}

// noteUnreadable warns at the start of a wait that will end in a failure whatever the work does.
func (w *waiter) noteUnreadable() {
	me := w.access.Info
	for _, item := range w.items {
		switch {
		case item.Unread != "" && len(w.items) > 1:
			note(w.command, "%s", item.failure())
		case item.State.Live() && !me.Operator && item.From != me.Namespace.Agent(me.Name):
			note(w.command, "%s lacks the operator grant, so it will not be able to read the result of %s", me.Name, refName(item.Ref))
		}
	}
}

var errWaitInterrupted = errors.New("interrupted; nothing was cancelled")

// ask reads the hub's record of item until its state is enough, or the hub says that it has none.
func (w *waiter) ask(ctx context.Context, item *awaited, enough func(wire.State) bool) error {
	for {
		detail, err := w.observer.Describe(ctx, item.Ref)
		if err == nil {
			item.Delegation = detail.Delegation
		} else if !isTransient(err) {
			item.Unread = withoutCode(err).Error()
			if item.State.Live() {
				item.State, item.Unread = wire.StateLost, ""
				item.Error = "the hub came back with no record of it"
			}
			return nil
		}
		if err == nil && enough(detail.State) {
			return nil
		}
		if err := w.awaitNews(ctx, item.Ref); err != nil {
			return err
		}
	}
}

// awaitNews follows the watch for as long as it shows the attempt as live. Otherwise it returns at
// the next change, or after one pace, so that the hub is asked again.
func (w *waiter) awaitNews(ctx context.Context, ref wire.Ref) error {
	for {
		err := w.advanceFor(ctx, waitPace)
		if ctx.Err() != nil {
			return errWaitInterrupted
		}
		w.noteLink()
		w.noteHolds()
		if row, found := w.Delegation(ref); err != nil || !found || !row.State.Live() {
			return err
		}
	}
}

func (w *waiter) noteLink() {
	switch link := w.Link(); {
	case link.State == model.LinkLive && w.away:
		w.away = false
		note(w.command, "the hub is back")
	case (link.State == model.LinkDown || link.State == model.LinkStale) && !w.away:
		w.away = true
		note(w.command, "waiting for the hub: %s", link.Cause)
	}
}

// noteHolds says so when the wait is for a person, who may be the one who is waiting.
func (w *waiter) noteHolds() {
	for i := range w.items {
		if row, _ := w.Delegation(w.items[i].Ref); row.State == wire.StateHeld && w.held[row.Ref] != row.Request {
			w.held[row.Ref] = row.Request
			note(w.command, "%s is held until an operator decides: %s (request %s)", row.Label(), row.Asks, row.Request)
		}
	}
}

// finish waits for the ending, and reads its whole text.
func (w *waiter) finish(ctx context.Context, item *awaited) error {
	if item.State.Live() {
		if err := w.ask(ctx, item, func(state wire.State) bool { return !state.Live() }); err != nil {
			return err
		}
	}
	if item.Unread != "" || item.State == wire.StateLost {
		return nil
	}
	err := retry(ctx, w.command, recallWait, isTransient, func() error {
		whole, err := w.writer.Recall(ctx, item.Ref)
		switch {
		case err != nil:
			return err
		case whole.Outcome == nil: // the runtime answered from its own memory, which is behind the hub's
			return errors.New("the socket's runtime has not seen it end")
		}
		item.Result, item.Error = whole.Outcome.Result, wire.Text(whole.Outcome.Error)
		return nil
	})
	if ctx.Err() != nil {
		return errWaitInterrupted
	} else if err != nil {
		item.Unread = err.Error()
	}
	return nil
}

// print writes a lone result bare, for a pipe, and each of several under a heading.
func (w *waiter) print(item awaited, index int) error {
	var out strings.Builder
	if len(w.items) > 1 {
		if index > 0 {
			out.WriteString("\n")
		}
		fmt.Fprintf(&out, "==> %s: %s <==\n", text.Line(refName(item.Ref)), cmp.Or(item.State, "unknown"))
	}
	if item.Result != nil {
		out.WriteString(strings.TrimSuffix(safeSource(*item.Result), "\n") + "\n")
	}
	_, err := io.WriteString(w.command.OutOrStdout(), out.String())
	return err
}
