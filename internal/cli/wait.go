package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"inflight/client"
	"inflight/internal/export"
	"inflight/internal/text"
	"inflight/internal/transport/hubclient"
	"inflight/model"
	"inflight/model/wire"
)

const (
	firstContactWait = 30 * time.Second // for a hub that is restarting just as the wait begins
	recallWait       = 2 * time.Minute  // for the socket's runtime to be back on the hub that we already see
	waitPace         = time.Second      // between questions that no change has prompted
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
		Args:              cobra.MatchAll(cobra.MinimumNArgs(1), noneEmpty),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	flags := addReadFlags(command)
	command.Flags().Lookup("output").Usage = "the output's format; csv is not offered here"
	command.RunE = func(c *cobra.Command, args []string) error {
		if flags.format == export.CSV {
			return usagef("wait prints text or JSON")
		}
		s, err := flags.settings()
		if err != nil {
			return err
		}
		observer, err := s.observe()
		if err != nil {
			return err
		}
		defer observer.Close()
		ctx, stop := interruptible(c)
		defer stop()
		through, err := s.writer(ctx)
		if errors.Is(err, errNoSocket) {
			return errors.New("a whole result is read through a socket; give --socket with a primary's socket, or --operator with a primary's name and key")
		} else if err != nil {
			return err
		}
		defer through.close()
		var refs []wire.Ref
		for _, typed := range args {
			refs = append(refs, parseRef(typed))
		}
		w := &waiter{reading: reading{model.New(), observer}, command: c, operator: through.Operator}
		if err := w.checkAccess(ctx, through, refs[0]); err != nil {
			return err
		}
		return w.run(ctx, flags.format, refs)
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

func (a awaited) name() string {
	if a.Admission == 0 {
		return string(a.ID)
	}
	return a.Label()
}

// failure is empty for work that completed, and whose result was read.
func (a awaited) failure() string {
	switch {
	case a.Unread != "" && (a.State == "" || a.State.Live()):
		return a.name() + ": " + a.Unread
	case a.Unread != "":
		return fmt.Sprintf("%s: %s, but its whole text cannot be read: %s", a.name(), a.State, a.Unread)
	case a.State == wire.StateCompleted:
		return ""
	}
	return fmt.Sprintf("%s: %s%s", a.name(), a.State, text.Prefixed(": ", cmp.Or(a.Error, a.Conclusion)))
}

// waiter follows delegations to their ends. The watch only says when to ask: the hub's own record
// decides, because work may end while we are not connected.
type waiter struct {
	reading
	command  *cobra.Command
	operator *client.Operator

	items []awaited
	away  bool                        // the user has been told that the hub is
	held  map[wire.Ref]wire.RequestID // the last hold of each that the user was told of
}

// checkAccess fails now, and not hours from now, if the hub or the socket will never do.
func (w *waiter) checkAccess(ctx context.Context, through writer, ref wire.Ref) error {
	for giveUp := time.Now().Add(firstContactWait); ; {
		_, err := w.observer.Describe(ctx, ref)
		if errors.Is(err, client.ErrStockHub) {
			return errors.New("a stock hub keeps no endings to wait for; use \"inflight agent status\" on the initiator's socket, or run inflight hub")
		}
		if !isPassing(err) {
			break
		}
		if shutsOut(err) || time.Now().After(giveUp) || w.pause(ctx, nil) != nil {
			return err
		}
	}
	if through.private != nil {
		if err := through.private.Connected(ctx); shutsOut(err) {
			return fmt.Errorf("--operator: %w", err)
		}
	}
	if access := w.operator.Access(ctx); access.Problem != "" {
		return errors.New(access.Problem)
	}
	return nil
}

// shutsOut reports whether a dial failed for a reason that waiting will not mend.
func shutsOut(err error) bool {
	lasting := []hubclient.ProblemKind{hubclient.BadSetting, hubclient.WrongKey, hubclient.Mismatch, hubclient.Full}
	return err != nil && slices.Contains(lasting, hubclient.ProblemOf(err).Kind)
}

// isPassing tells a question that the hub did not get, or could not look into, from one that it answered.
func isPassing(err error) bool {
	switch wire.CodeOf(err) {
	case 0:
		return err != nil && !errors.Is(err, client.ErrStockHub)
	case wire.CodeInternal, wire.CodeSaturated, wire.CodeNotSent, wire.CodeOutcomeUnknown:
		return true
	}
	return false
}

func (w *waiter) run(ctx context.Context, format export.Format, refs []wire.Ref) error {
	w.held = map[wire.Ref]wire.RequestID{}
	for _, ref := range refs { // each is fixed to one attempt before any is waited for
		item := awaited{Delegation: wire.Delegation{Ref: ref}}
		if err := w.ask(ctx, &item, func(wire.State) bool { return true }); err != nil {
			return err
		}
		if !slices.ContainsFunc(w.items, func(other awaited) bool { return other.Ref == item.Ref }) {
			w.items = append(w.items, item)
		}
	}
	w.noteUnreadable(ctx)
	var failures []string
	for i := range w.items {
		item := &w.items[i]
		if err := w.finish(ctx, item); err != nil {
			return err
		}
		if failure := item.failure(); failure != "" {
			failures = append(failures, failure)
		}
		if format == export.Table {
			w.print(*item, i)
			item.Result = nil
		}
	}
	if format == export.JSON {
		encoded, err := export.Marshal(w.items)
		if err != nil {
			return err
		}
		fmt.Fprintln(w.command.OutOrStdout(), encoded)
	}
	switch {
	case len(failures) == 0:
		return nil
	case len(w.items) == 1:
		return errors.New(failures[0])
	}
	return fmt.Errorf("%d of %d did not complete\n%s", len(failures), len(w.items), strings.Join(failures, "\n"))
}

// noteUnreadable warns at the start of a wait that will end in a failure whatever the work does.
func (w *waiter) noteUnreadable(ctx context.Context) {
	me := w.operator.Access(ctx).Info
	for _, item := range w.items {
		switch {
		case item.Unread != "" && len(w.items) > 1:
			note(w.command, "%s", item.failure())
		case item.State.Live() && me.Connected && !me.Operator && item.From != me.Namespace.Agent(me.Name):
			note(w.command, "%s lacks the operator grant, so it will not be able to read the result of %s", me.Name, item.name())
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
		} else if !isPassing(err) {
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

// awaitNews returns when the watch no longer shows the attempt going on.
func (w *waiter) awaitNews(ctx context.Context, ref wire.Ref) error {
	for {
		err := w.pause(ctx, func() bool {
			row, found := w.Delegation(ref)
			return found && !row.State.Live()
		})
		if row, found := w.Delegation(ref); err != nil || !found || !row.State.Live() {
			return err
		}
	}
}

// pause follows the watch for one pace, or until a change makes over true. over may be nil.
func (w *waiter) pause(ctx context.Context, over func() bool) error {
	pace, stop := context.WithTimeout(ctx, waitPace)
	defer stop()
	for w.advance(pace) == nil && (over == nil || !over()) {
		w.noteLink()
	}
	if ctx.Err() != nil {
		return errWaitInterrupted
	}
	w.noteHolds()
	return nil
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
	for giveUp := time.Now().Add(recallWait); ; {
		whole, err := w.operator.Recall(ctx, item.Ref)
		switch {
		case err == nil && whole.Outcome != nil:
			item.Result, item.Error = whole.Outcome.Result, wire.Text(whole.Outcome.Error)
			return nil
		case err == nil: // the runtime answered from its own memory, which is behind the hub's
			err = errors.New("the socket's runtime has not seen it end")
		case wire.CodeOf(err) == 0 && ctx.Err() == nil, !isPassing(err):
			giveUp = time.Time{}
		}
		if time.Now().After(giveUp) {
			item.Unread = err.Error()
			return nil
		}
		if err := w.pause(ctx, nil); err != nil {
			return err
		}
	}
}

// print writes a lone result bare, for a pipe, and each of several under a heading.
func (w *waiter) print(item awaited, index int) {
	out := w.command.OutOrStdout()
	if len(w.items) > 1 {
		if index > 0 {
			fmt.Fprintln(out)
		}
		fmt.Fprintf(out, "==> %s: %s <==\n", text.Line(item.name()), cmp.Or(item.State, "unknown"))
	}
	if item.Result == nil {
		return
	}
	cells := strings.Split(*item.Result, "\t") // tabs are harmless, and a patch or a Makefile needs them
	for i, cell := range cells {
		cells[i] = text.Block(cell)
	}
	fmt.Fprintln(out, strings.TrimSuffix(strings.Join(cells, "\t"), "\n"))
}
