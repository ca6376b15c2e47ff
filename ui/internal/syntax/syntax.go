// Package syntax colours source code in the theme's roles. It promises that the text comes back
// unchanged, and that code in a language that it does not know comes back plain.
package syntax

import (
	"path"
	"slices"
	"strings"

	"inflight/theme"
	"inflight/ui/internal/draw"
)

// maxBytes is the most code that is coloured at once, so that colouring never holds up a frame.
const maxBytes = 32 << 10

// Lines returns each line of code in colour. name is a language, or the path of a file.
func Lines(name, code string) []draw.Line {
	lines := []draw.Line{nil}
	for _, span := range spans(name, code) {
		for i, piece := range strings.Split(span.Text, "\n") {
			if i > 0 {
				lines = append(lines, nil)
			}
			if last := &lines[len(lines)-1]; piece != "" {
				*last = last.Add(span.Style, piece)
			}
		}
	}
	return lines
}

var styles = map[string]theme.Style{
	"comment": theme.Muted, "keyword": theme.Held, "name": theme.Accent, "literal": theme.Active, "number": theme.Warn,
}

func spans(name, code string) (found draw.Line) {
	name = strings.ToLower(path.Base(name))
	name = name[strings.LastIndexByte(name, '.')+1:]
	at := slices.IndexFunc(languages, func(l *language) bool { return slices.Contains(strings.Fields(l.names), name) })
	if at < 0 || len(code) > maxBytes {
		return draw.Styled(theme.Plain, code)
	}
	token, done := languages[at].token(), 0
	for _, match := range token.FindAllStringSubmatchIndex(code, -1) {
		for group, kind := range token.SubexpNames() {
			if start, end := match[2*group], match[2*group+1]; kind != "" && start >= 0 {
				found, done = found.Add(theme.Plain, code[done:start]).Add(styles[kind], code[start:end]), end
			}
		}
	}
	return found.Add(theme.Plain, code[done:])
}
