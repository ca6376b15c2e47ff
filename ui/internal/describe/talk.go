package describe

import (
	"cmp"
	"strings"

	"inflight/internal/rules/hold"
	"inflight/internal/rules/talk"
	"inflight/internal/text"
	"inflight/model/wire"
	"inflight/theme"
	"inflight/ui/internal/draw"
	"inflight/ui/internal/session"
	"inflight/ui/internal/widget"
)

const messageLines = 4 // of each message's text

// Messages writes the latest messages to an attempt, with what became of each and when.
func Messages(s *session.Session, d *widget.Document, row *wire.Delegation, messages []wire.Message) {
	if len(messages) > 0 {
		d.Heading("Messages", "")
	}
	for _, m := range messages {
		mark, status := deliveryBadge(m.Delivery), talk.Status(row, m.Delivery)
		if !m.Delivered.IsZero() {
			status += " at " + widget.ClockTime(m.Delivered.Time)
		}
		d.Item(draw.Styled(mark.Style, "  "+mark.Label+" "), mark.Style, status+" · from "+Actor(s, m.Actor))
		if m.Text != "" {
			d.Excerpt(draw.Styled(theme.Plain, "    "), strings.TrimSpace(m.Text), messageLines)
		}
	}
}

func deliveryBadge(delivery wire.Delivery) Badge {
	switch {
	case delivery.Delivered():
		return Badge{Style: theme.Good, Label: "✓"}
	case delivery.Pending():
		return Badge{Style: theme.Active, Label: "◌"}
	case delivery == wire.DeliveryFailed:
		return Badge{Style: theme.Bad, Label: "✗"}
	}
	return Badge{Style: theme.Warn, Label: "?"}
}

// missedMessage is what the row of ended work says when its agent may not have had the last message.
func missedMessage(row *wire.Delegation) string {
	switch row.LastMessage.Delivery {
	case wire.DeliveryFailed:
		return "message not delivered"
	case wire.DeliveryUnconfirmed:
		return "message unconfirmed"
	}
	return ""
}

// question writes a hold that is a question.
func question(d *widget.Document, asked *wire.Hold) {
	d.Item(draw.Styled(theme.Held, "  question  "), theme.Bold, asked.Text)
	if asked.Excerpt {
		d.Item(draw.Styled(theme.Warn, "  ▲ "), theme.Warn, "This is only the start of the question.")
	}
	for _, input := range asked.Form {
		d.Item(draw.Styled(theme.Muted, "  "+widget.Shortened(cmp.Or(input.Title, input.Key), 24)+"  "), theme.Plain,
			text.Joined(" · ", hold.Takes(input), input.Description))
	}
}
