// Package markdown lays out an agent's Markdown as styled lines.
//
// It promises that remote text stays text: no line holds a control character, whatever entity or
// escape spelled it, HTML is shown as written, and a link shows where it leads.
package markdown

import (
	"strconv"
	"strings"
	"sync"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	east "github.com/yuin/goldmark/extension/ast"
	"github.com/yuin/goldmark/parser"
	goldtext "github.com/yuin/goldmark/text"

	"inflight/theme"
	"inflight/ui/internal/draw"
	"inflight/ui/internal/syntax"
)

// narrowest is the least room that nesting leaves for text. Deeper levels are not indented further.
const narrowest = 16

var sharedParser = sync.OnceValue(func() parser.Parser {
	return goldmark.New(goldmark.WithExtensions(extension.Table, extension.Strikethrough, extension.TaskList)).Parser()
})

// Lines returns source laid out within width. Ordinary text has the style base.
func Lines(source string, base theme.Style, width int) []draw.Line {
	r := renderer{source: []byte(source), base: base}
	return r.children(sharedParser().Parse(goldtext.NewReader(r.source)), width, true)
}

type renderer struct {
	source []byte
	base   theme.Style
}

func (r renderer) children(parent ast.Node, width int, spaced bool) (lines []draw.Line) {
	for node := parent.FirstChild(); node != nil; node = node.NextSibling() {
		block := r.block(node, width)
		if spaced && len(lines) > 0 && len(block) > 0 {
			lines = append(lines, nil)
		}
		lines = append(lines, block...)
	}
	return lines
}

func (r renderer) block(node ast.Node, width int) []draw.Line {
	switch n := node.(type) {
	case *ast.Heading:
		style := r.base | theme.Bold
		if n.Level <= 2 {
			style = r.tint(style, theme.Accent)
		}
		return draw.Flow(nil, nil, r.inline(nil, n, style), width)
	case *ast.ThematicBreak:
		return []draw.Line{draw.Styled(theme.Border, strings.Repeat("─", max(min(width, 40), 0)))}
	case *ast.FencedCodeBlock:
		return r.code(string(n.Language(r.source)), n, width)
	case *ast.CodeBlock:
		return r.code("", n, width)
	case *ast.HTMLBlock:
		raw := string(n.Lines().Value(r.source))
		if n.HasClosure() {
			raw += string(n.ClosureLine.Value(r.source))
		}
		return draw.Wrap(nil, r.base, strings.TrimRight(raw, "\n"), width)
	case *ast.Blockquote:
		bar := draw.Styled(theme.Border, "▌ ")
		return nested(bar, bar, width, func(width int) []draw.Line { return renderer{r.source, theme.Muted}.children(n, width, true) })
	case *ast.List:
		return r.list(n, width)
	case *east.Table:
		return r.table(n, width)
	case *ast.Paragraph, *ast.TextBlock:
		if n.HasChildren() {
			return draw.Flow(nil, nil, r.inline(nil, n, r.base), width)
		}
	}
	return nil
}

// tint colours text, unless all of it is meant to be dim.
func (r renderer) tint(style, role theme.Style) theme.Style {
	if r.base == theme.Muted {
		return style
	}
	return style.WithRole(role)
}

// nested puts lead before the first of the inner lines, and hang before the others.
func nested(lead, hang draw.Line, width int, inner func(width int) []draw.Line) []draw.Line {
	if width-lead.Width() < narrowest {
		return inner(width)
	}
	lines := inner(width - lead.Width())
	if len(lines) == 0 {
		return []draw.Line{lead}
	}
	return append(draw.Indent(lead, lines[:1]), draw.Indent(hang, lines[1:])...)
}

func (r renderer) list(list *ast.List, width int) (lines []draw.Line) {
	number := list.Start
	digits := len(strconv.Itoa(number + list.ChildCount() - 1))
	for item := list.FirstChild(); item != nil; item = item.NextSibling() {
		marker := "• "
		if list.IsOrdered() {
			marker = draw.Pad(strconv.Itoa(number)+".", digits+2)
			number++
		}
		if !list.IsTight && len(lines) > 0 {
			lines = append(lines, nil)
		}
		lead := draw.Styled(theme.Muted, marker)
		lines = append(lines, nested(lead, lead.Blank(), width, func(width int) []draw.Line { return r.children(item, width, !list.IsTight) })...)
	}
	return lines
}

func (r renderer) code(language string, node ast.Node, width int) (lines []draw.Line) {
	bar := draw.Styled(theme.Border, "│ ")
	for _, line := range syntax.Lines(language, strings.TrimSuffix(string(node.Lines().Value(r.source)), "\n")) {
		for i := range line {
			line[i].Style = r.tint(r.base, line[i].Style)
			if language == "diff" {
				line[i].Style = r.tint(r.base, map[byte]theme.Style{'+': theme.Good, '-': theme.Bad, '@': theme.Muted}[line[0].Text[0]])
			}
		}
		lines = append(lines, draw.Flow(bar, bar, line, width)...)
	}
	return lines
}
