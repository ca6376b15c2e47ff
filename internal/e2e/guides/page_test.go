package guides

import (
	"os"
	"strings"
	"testing"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/text"

	"inflight/internal/testkit"
)

const root = "../../.."

// page is what the tests need of a Markdown file.
type page struct {
	blocks   []block
	headings []string
	links    []string
}

// block is a fenced block that opens with "```language key=value".
type block struct {
	language, option, text string
}

func readPage(t *testing.T, path string) (p page) {
	t.Helper()
	source, err := os.ReadFile(path)
	testkit.Must(t, err)
	document := goldmark.New(goldmark.WithExtensions(extension.Table)).Parser().Parse(text.NewReader(source))
	testkit.Must(t, ast.Walk(document, func(node ast.Node, entering bool) (ast.WalkStatus, error) {
		if !entering {
			return ast.WalkContinue, nil
		}
		switch node := node.(type) {
		case *ast.FencedCodeBlock:
			b := block{text: string(node.Lines().Value(source))}
			if node.Info != nil {
				b.language, b.option, _ = strings.Cut(string(node.Info.Value(source)), " ")
			}
			p.blocks = append(p.blocks, b)
		case *ast.Heading:
			p.headings = append(p.headings, string(node.Lines().Value(source)))
		case *ast.Link:
			p.links = append(p.links, string(node.Destination))
		case *ast.Image:
			p.links = append(p.links, string(node.Destination))
		}
		return ast.WalkContinue, nil
	}))
	return p
}
