package markdown

import (
	"strings"

	"github.com/yuin/goldmark/ast"
	east "github.com/yuin/goldmark/extension/ast"
	"github.com/yuin/goldmark/util"

	"inflight/theme"
	"inflight/ui/internal/draw"
)

// inline adds the text under parent to line. Line breaks are kept, as agents' own terminals keep them.
func (r renderer) inline(line draw.Line, parent ast.Node, style theme.Style) draw.Line {
	for node := parent.FirstChild(); node != nil; node = node.NextSibling() {
		switch n := node.(type) {
		case *ast.Text:
			value := n.Value(r.source)
			if !n.IsRaw() {
				value = util.UnescapePunctuations(util.ResolveNumericReferences(util.ResolveEntityNames(value)))
			}
			line = line.Add(style, string(value))
			if n.SoftLineBreak() || n.HardLineBreak() {
				line = line.Add(style, "\n")
			}
		case *ast.CodeSpan:
			line = r.inline(line, n, r.tint(style, theme.Active))
		case *ast.Emphasis:
			line = r.inline(line, n, style|theme.Bold)
		case *east.Strikethrough: // the theme has no such attribute, and the meaning must not be lost
			line = r.inline(line.Add(theme.Muted, "~~"), n, style.WithRole(theme.Muted)).Add(theme.Muted, "~~")
		case *ast.Link:
			line = r.link(line, n, string(n.Destination), style)
		case *ast.Image:
			line = r.link(line.Add(theme.Muted, "image: "), n, string(n.Destination), style)
		case *ast.AutoLink:
			line = line.Add(r.tint(style, theme.Accent), string(n.Label(r.source)))
		case *ast.RawHTML:
			line = line.Add(style, string(n.Segments.Value(r.source)))
		case *east.TaskCheckBox:
			if n.IsChecked {
				line = line.Add(r.tint(style, theme.Good), "✓ ")
			} else {
				line = line.Add(theme.Muted, "○ ")
			}
		default:
			line = r.inline(line, n, style)
		}
	}
	return line
}

func (r renderer) link(line draw.Line, node ast.Node, destination string, style theme.Style) draw.Line {
	label := r.inline(nil, node, r.tint(style, theme.Accent))
	line = append(line, label...)
	if destination != "" && strings.TrimSpace(label.String()) != destination {
		line = line.Add(theme.Muted, " ("+destination+")")
	}
	return line
}
