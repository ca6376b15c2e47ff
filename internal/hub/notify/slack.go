package notify

import (
	"fmt"
	"strings"

	"inflight/internal/text"
	"inflight/model/wire"
)

const (
	maxChatRows      = 5
	maxChatTextBytes = 300 // of each piece of remote text
)

// slackMessage is an incoming webhook's body, which Mattermost and Discord's /slack address take too.
type slackMessage struct {
	Text        string `json:"text"`
	LinkNames   bool   `json:"link_names"`
	UnfurlLinks bool   `json:"unfurl_links"`
	UnfurlMedia bool   `json:"unfurl_media"`
}

func (n Notification) chatText() string {
	headline := n.headline()
	if n.Test {
		headline = "[test] " + headline
	}
	return headline + "\n" + literal(n.Reason) + "\nLook: " + literal(n.Command)
}

func (d Digest) chatText() string {
	lines := []string{d.headline()}
	shown := d.First[:min(len(d.First), maxChatRows)]
	for _, n := range shown {
		lines = append(lines, "• "+literal(n.Subject)+": "+literal(n.Reason))
	}
	if rest := d.Count - len(shown); rest > 0 {
		lines = append(lines, "and "+text.Count(rest)+" more")
	}
	return strings.Join(append(lines, "Look: "+literal(d.Command)), "\n")
}

func (h Header) headline() string {
	badge := "🔴 *Firing*"
	if h.Event == Resolved {
		badge = "🟢 *Resolved*"
	}
	return fmt.Sprintf("%s %s in %s: %s", badge, literal(h.Rule), literal(string(h.Namespace)), literal(h.Subject))
}

// Slack reads mentions and links from <...>. Other services read them from @name, which a
// zero-width space breaks. A backtick would end the code span that switches formatting off.
var chatEscapes = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", "@", "@\u200b", "`", "'")

// literal returns text as a code span that can mention no one.
func literal(s string) string {
	s = text.Line(s)
	if len(s) > maxChatTextBytes {
		s = wire.Clip(s, maxChatTextBytes) + "…"
	}
	return "`" + chatEscapes.Replace(s) + "`"
}
