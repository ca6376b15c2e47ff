package e2e

import (
	"go/build"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"inflight/internal/testkit"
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
	testkit.Must(t, err)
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

// matches reports whether name is pattern, or below it when the pattern ends in "/...".
func matches(pattern, name string) bool {
	tree, below := strings.CutSuffix(pattern, "/...")
	return name == tree || below && strings.HasPrefix(name, tree+"/")
}

func TestImportsRunOneWay(t *testing.T) {
	var (
		screen   = []string{"ui/...", "theme", "github.com/charmbracelet/..."}
		network  = []string{"net", "net/http", "client", "internal/transport/...", "github.com/gorilla/..."}
		servers  = []string{"internal/hub/...", "internal/node/...", "internal/local/...", "internal/cli/..."}
		pure     = slices.Concat(screen, network, servers, []string{"os"})
		testOnly = []string{"testing", "internal/testkit/...", "internal/e2e/..."}
	)
	graph := imports(t)
	var packages []string
	for name, imported := range graph {
		packages = append(append(packages, name), imported...)
	}
	named := func(pattern string) []string {
		found := slices.DeleteFunc(slices.Clone(packages), func(name string) bool { return !matches(pattern, name) })
		if len(found) == 0 {
			t.Errorf("a rule names %s, which does not exist; has it moved?", pattern)
		}
		slices.Sort(found)
		return slices.Compact(found)
	}
	rules := map[string][]string{
		"model/wire":                  slices.Concat(screen, network, []string{"model", "internal/...", "os"}),
		"model":                       pure,
		"internal/query":              pure,
		"internal/rules/...":          pure,
		"internal/text":               pure,
		"internal/transport/peerwire": slices.Concat(screen, servers, []string{"net", "os", "model"}),
		"internal/export":             slices.Concat(network, servers, []string{"ui/...", "theme"}),
		"theme":                       slices.Concat(network, servers, []string{"ui/...", "model/..."}),
		"ui/...":                      slices.Concat(network, servers, []string{"internal/config/...", "internal/recording", "internal/secret", "internal/statedir"}),
		"client":                      slices.Concat(screen, servers),
		"internal/config/...":         slices.Concat(screen, servers, []string{"client"}),
		"internal/mcp":                slices.Concat(screen, servers, []string{"client"}),
		"internal/transport/...":      slices.Concat(screen, servers, []string{"client", "internal/config/..."}),
		"internal/recording":          slices.Concat(screen, network, servers),
		"internal/statedir":           slices.Concat(screen, network, servers),
		"internal/secret":             {"model/...", "internal/..."},
		"internal/termquiet":          slices.Concat(screen, []string{"model/...", "internal/..."}),
		"internal/version":            {"model/...", "internal/..."},
		"internal/wake":               {"model/...", "internal/..."},
		"internal/hub/...":            slices.Concat(screen, []string{"client", "internal/node/...", "internal/local/...", "internal/cli/..."}),
		"internal/hub/work":           {"internal/hub", "internal/hub/link", "internal/hub/store/sqlstore"},
		"internal/node/...":           slices.Concat(screen, []string{"client", "internal/hub/...", "internal/local/...", "internal/cli/..."}),
		"internal/local/...":          slices.Concat(screen, []string{"internal/cli/..."}),
		"internal/cli/...":            testOnly,
		".":                           testOnly,
	}
	for name := range graph {
		covers := func(pattern string) bool { return matches(pattern, name) }
		if !slices.ContainsFunc(slices.AppendSeq(slices.Clone(testOnly), maps.Keys(rules)), covers) {
			t.Errorf("no rule says what %s may not import; add one", name)
		}
	}
	for from, forbidden := range rules {
		var banned []string
		for _, pattern := range forbidden {
			banned = append(banned, named(pattern)...)
		}
		for _, importer := range named(from) {
			for _, name := range reachable(graph, importer) {
				if slices.Contains(banned, name) {
					t.Errorf("%s depends on %s", importer, name)
				}
			}
		}
	}
}
