package cli

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"inflight/internal/rules/hold"
	"inflight/internal/text"
	"inflight/model/wire"
)

// maxDetailedItems is the most targets whose ledgers a confirmation lists. More would scroll the targets away.
const maxDetailedItems = 5

// confirm shows what the items would do, and asks.
func confirm(ctx context.Context, c *cobra.Command, r reading, items []item) bool {
	count := 0
	for _, it := range items {
		if !it.OK {
			note(c, "  %s is left out: %s", it.target(), it.Error)
			continue
		}
		count++
		for _, line := range preview(ctx, r, it, len(items) <= maxDetailedItems) {
			note(c, "  %s", line)
		}
	}
	verb := string(items[0].Kind)
	if answer := items[0].Answer; answer != nil {
		verb = "answer"
		note(c, "  with: %s", hold.AnswerText(*answer))
	}
	fmt.Fprintf(c.ErrOrStderr(), "%s %d in %s? [y/N] ", verb, count, text.Line(string(r.Link().Namespace)))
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

func preview(ctx context.Context, r reading, it item, detailed bool) []string {
	row, found := r.Delegation(it.Ref)
	if !found {
		return []string{it.target()}
	}
	lines := []string{fmt.Sprintf("%s  %s → %s  %s, %s  %s", it.target(),
		row.From.In(row.Namespace), row.To.In(row.Namespace), row.State, text.Plural(uint64(row.Changes), "change"), row.Summary)}
	var under []string
	if detailed {
		under = previewDetail(ctx, r, it)
	}
	if it.Kind == wire.ActCancel {
		for _, child := range r.Descendants(it.Ref) {
			under = append(under, fmt.Sprintf("and its child %s  %s", child.Label(), child.Summary))
		}
	}
	for _, line := range under {
		lines = append(lines, "  "+line)
	}
	return lines
}

// previewDetail is the ledger that a cancel leaves behind, or the whole of what a decision answers.
func previewDetail(ctx context.Context, r reading, it item) []string {
	switch detail, err := r.describe(ctx, it.Ref); {
	case err != nil:
		return []string{"no details: " + err.Error()}
	case it.Kind == wire.ActCancel:
		return ledgerLines(detail.Detail)
	case detail.Hold == nil || detail.Hold.Request != it.Request:
		return []string{"it no longer asks that"}
	default:
		lines := holdLines(detail.Hold)
		lines[0] = "asks: " + lines[0]
		return lines
	}
}
