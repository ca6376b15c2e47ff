package e2e

import (
	"go/build"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const root = "../.."

// imports returns what each package's own code imports, with our module's name left off.
func imports(t *testing.T) map[string][]string {
	graph := map[string][]string{}
	err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() {
			return err
		}
		if path != root && strings.HasPrefix(entry.Name(), ".") || entry.Name() == "testdata" {
			return filepath.SkipDir
		}
		name, _ := filepath.Rel(root, path)
		found, _ := build.ImportDir(path, 0) // a directory with no Go in it imports nothing
		for _, imported := range found.Imports {
			graph[name] = append(graph[name], strings.TrimPrefix(imported, "inflight/"))
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return graph
}

func reachable(graph map[string][]string, from string) []string {
	found := []string{from}
	for i := 0; i < len(found); i++ {
		for _, next := range graph[found[i]] {
			if !slices.Contains(found, next) {
				found = append(found, next)
			}
		}
	}
	return found[1:]
}

func TestImportsRunOneWay(t *testing.T) {
	const (
		screen  = `ui(/.*)?|theme|github.com/charmbracelet/.*`
		network = `net|net/http|client|internal/(rpc|socket)|github.com/gorilla/.*`
		servers = `internal/(hub|history|node|worker|primary|plugin|cli)(/.*)?`
		testing = `testing|internal/(\w+test|fieldguard)`
	)
	graph := imports(t)
	for from, forbidden := range map[string]string{
		"model/wire":    `model|internal/.*|os|` + screen + "|" + network,
		"model":         `os|` + screen + "|" + network + "|" + servers,
		"theme":         `ui|model.*|` + network + "|" + servers,
		"ui":            `internal/(config|proc|recording|secret|statedir)|` + network + "|" + servers,
		"client":        screen + "|" + servers,
		"internal/hub":  screen + `|client|internal/(node|worker|primary)`,
		"internal/node": screen + `|client|internal/(hub|history)`,
		".":             testing,
	} {
		reached := reachable(graph, from)
		if len(reached) == 0 {
			t.Errorf("%s imports nothing; has it moved?", from)
		}
		for _, name := range reached {
			if regexp.MustCompile(`^(` + forbidden + `)$`).MatchString(name) {
				t.Errorf("%s depends on %s", from, name)
			}
		}
	}
}

func TestLinksInTheDocsLeadSomewhere(t *testing.T) {
	pages, _ := filepath.Glob(root + "/docs/*.md")
	link, heading := regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]+))?\)`), regexp.MustCompile(`(?m)^#+ (.*)`)
	for _, page := range append(pages, root+"/README.md") {
		source, err := os.ReadFile(page)
		if err != nil {
			t.Fatal(err)
		}
		for _, m := range link.FindAllStringSubmatch(string(source), -1) {
			target := page
			if m[1] != "" {
				target = filepath.Join(filepath.Dir(page), m[1])
			}
			linked, _ := os.ReadFile(target)
			_, err := os.Stat(target)
			if err != nil || m[2] != "" && !slices.ContainsFunc(heading.FindAllStringSubmatch(string(linked), -1), func(h []string) bool {
				return strings.ReplaceAll(regexp.MustCompile(`[^\w\- ]`).ReplaceAllString(strings.ToLower(h[1]), ""), " ", "-") == m[2]
			}) {
				t.Errorf("%s: %s leads nowhere", page, m[0])
			}
		}
	}
}
