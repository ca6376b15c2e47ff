package starter

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2/unstable"

	"inflight/internal/config"
)

// copyWith returns a TOML file's text with new values for some of its strings, which are named as
// "table.key". All else stays as it was written, comments and ${VARIABLES} included.
func copyWith(path string, values map[string]string) (string, error) {
	source, err := config.ReadText(path)
	if err != nil {
		return "", err
	}
	var (
		parser unstable.Parser
		out    strings.Builder
		table  []string
		copied int
	)
	unmet := maps.Clone(values)
	for parser.Reset([]byte(source)); parser.NextExpression(); {
		node := parser.Expression()
		if node.Kind != unstable.KeyValue {
			table = keyOf(node)
			continue
		}
		name := strings.Join(slices.Concat(table, keyOf(node)), ".")
		if value, wanted := unmet[name]; wanted && node.Value().Kind == unstable.String {
			old := node.Value().Raw
			out.WriteString(source[copied:old.Offset] + quote(value))
			copied = int(old.Offset + old.Length)
			delete(unmet, name)
		}
	}
	if len(unmet) > 0 {
		return "", fmt.Errorf("%s cannot be copied: it needs a line with a quoted value for %s, and no ${VARIABLE} outside quotes",
			path, strings.Join(slices.Sorted(maps.Keys(unmet)), ", "))
	}
	return out.String() + source[copied:], nil
}

func keyOf(node *unstable.Node) (parts []string) {
	for key := node.Key(); key.Next(); {
		parts = append(parts, string(key.Node().Data))
	}
	return parts
}
