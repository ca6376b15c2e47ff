package cli

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/term"

	"inflight/internal/rules/hold"
	"inflight/internal/text"
	"inflight/model/wire"
)

// maxDetailedItems is the most targets whose ledgers a confirmation lists. More would scroll the targets away.
const maxDetailedItems = 5

func stdinIsTerminal() bool { return term.IsTerminal(int(os.Stdin.Fd())) }

// confirm shows what the items would do, and asks. It fails an approval whose request it cannot
// show, and does not ask if that leaves nothing to do.
func confirm(ctx context.Context, conn *connection, items []item) bool {
	c := conn.command
	var targets []string
	for i := range items {
		it := &items[i]
		var details []string
		if it.OK && len(items) <= maxDetailedItems {
			var err error
			details, err = previewDetail(ctx, conn, *it)
			if err != nil && it.Kind == wire.ActApprove {
				it.fail(fmt.Errorf("its request cannot be shown whole: %w", err))
			} else if err != nil {
				details = []string{"no details: " + err.Error()}
			}
		}
		if !it.OK {
			note(c, "  %s is left out: %s", it.target(), it.Error)
			continue
		}
		targets = append(targets, it.target())
		for _, line := range preview(conn, *it, details) {
			note(c, "  %s", line)
		}
	}
	if len(targets) == 0 {
		return true
	}
	if answer := items[0].Answer; answer != nil {
		note(c, "  with: %s", hold.AnswerText(*answer))
	}
	fmt.Fprint(c.ErrOrStderr(), text.Line(question(items[0].Act, targets, conn.Link().Namespace)), " [y/N] ")
	answered := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(io.LimitReader(c.InOrStdin(), 256)).ReadString('\n')
		answered <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case answer := <-answered:
		return answer == "y" || answer == "yes"
	case <-ctx.Done():
		return false
	}
}

func question(act wire.Act, targets []string, in wire.Namespace) string {
	verb := map[wire.ActKind]string{
		wire.ActCancel: "Cancel", wire.ActCordon: "Cordon", wire.ActUncordon: "Uncordon",
		wire.ActApprove: "Approve this request of", wire.ActDeny: "Deny this request of",
	}[act.Kind]
	if act.Answer != nil {
		verb = "Give this answer to"
	}
	whom := targets[0]
	if len(targets) > 1 {
		whom = fmt.Sprint("these ", len(targets))
	}
	return fmt.Sprintf("%s %s in %s?", verb, whom, in)
}

// preview is the line that names an item, and under it the details and the children that would end too.
func preview(conn *connection, it item, under []string) []string {
	row, found := conn.Delegation(it.Ref)
	if !found {
		return []string{it.target()}
	}
	lines := []string{fmt.Sprintf("%s  %s → %s  %s, %s  %s", it.target(),
		row.From.In(row.Namespace), cmp.Or(string(row.To.In(row.Namespace)), row.Target.String()), row.State, text.Plural(uint64(row.Changes), "change"), row.Summary)}
	if it.Kind == wire.ActCancel {
		for _, child := range conn.Descendants(it.Ref) {
			under = append(under, fmt.Sprintf("and its child %s  %s", child.Label(), child.Summary))
		}
	}
	for _, line := range under {
		lines = append(lines, "  "+line)
	}
	return lines
}

// previewDetail is the ledger that a cancel leaves behind, or the whole of what a decision answers.
func previewDetail(ctx context.Context, conn *connection, it item) ([]string, error) {
	if it.Agent != "" {
		return nil, nil
	}
	detail, err := conn.describe(ctx, it.Ref)
	switch {
	case err != nil:
		return nil, err
	case it.Kind == wire.ActCancel:
		return ledgerLines(detail.Detail), nil
	case detail.Hold == nil || detail.Hold.Request != it.Request:
		return nil, errNoLongerAsked
	}
	if err := conn.completeHold(ctx, &detail); err != nil {
		return nil, err
	}
	lines := holdLines(detail.Hold)
	lines[0] = "asks: " + lines[0]
	return lines, nil
}
