package guides

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"inflight/internal/testkit"
)

var notInAnchor = regexp.MustCompile(`[^\w\- ]`)

// anchor returns the fragment by which GitHub links to a heading.
func anchor(heading string) string {
	return strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(heading), ""), " ", "-")
}

func TestEveryLinkResolvesAndEveryPageIsLinked(t *testing.T) {
	pages := map[string]page{}
	for _, pattern := range []string{"*.md", "docs/*.md", "docs/*/*.md"} {
		for _, path := range testkit.Value(filepath.Glob(filepath.Join(root, pattern))) {
			pages[path] = readPage(t, path)
		}
	}
	linked := map[string]bool{filepath.Join(root, "README.md"): true}
	for path, p := range pages {
		for _, link := range p.links {
			if strings.Contains(link, "://") {
				continue
			}
			file, fragment, _ := strings.Cut(link, "#")
			target := path
			if file != "" {
				target = filepath.Join(filepath.Dir(path), file)
				linked[target] = true
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s: %s names no file", path, link)
			} else if fragment != "" && !slices.ContainsFunc(pages[target].headings, func(h string) bool { return anchor(h) == fragment }) {
				t.Errorf("%s: %s names no heading", path, link)
			}
		}
	}
	for path := range pages {
		if strings.Contains(path, "/docs/") && !linked[path] {
			t.Errorf("no page links to %s", path)
		}
	}
}
