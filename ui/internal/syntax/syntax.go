// Package syntax colours source code in the theme's roles. It promises that the text comes back
// unchanged, and that code in a language that it does not know comes back plain.
package syntax

import (
	"path"
	"slices"
	"strings"

	"github.com/alecthomas/chroma/v2"

	"inflight/theme"
	"inflight/ui/internal/draw"
)

// maxBytes is the most code that is coloured at once, so that colouring never holds up a frame.
const maxBytes = 32 << 10

// Lines returns each line of code in colour. name is a language, or the path of a file.
func Lines(name, code string) []draw.Line {
	lines := []draw.Line{nil}
	for _, token := range tokens(name, code) {
		for i, piece := range strings.Split(token.Value, "\n") {
			if i > 0 {
				lines = append(lines, nil)
			}
			if last := &lines[len(lines)-1]; piece != "" {
				*last = last.Add(styles[token.Type], piece)
			}
		}
	}
	return lines
}

var styles = map[chroma.TokenType]theme.Style{
	chroma.Comment: theme.Muted, chroma.Keyword: theme.Held, chroma.NameFunction: theme.Accent, chroma.NameTag: theme.Accent,
	chroma.LiteralString: theme.Active, chroma.LiteralNumber: theme.Warn,
}

func tokens(name, code string) []chroma.Token {
	plain := []chroma.Token{{Type: chroma.Text, Value: code}}
	name = strings.ToLower(path.Base(name))
	name = name[strings.LastIndexByte(name, '.')+1:]
	at := slices.IndexFunc(languages, func(l *language) bool { return slices.Contains(strings.Fields(l.names), name) })
	if at < 0 || len(code) > maxBytes {
		return plain
	}
	found, err := chroma.Tokenise(languages[at].lexer(), &chroma.TokeniseOptions{State: "root"}, code)
	if err != nil {
		return plain
	}
	return found
}
