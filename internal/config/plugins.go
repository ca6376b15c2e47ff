package config

import (
	"fmt"
	"strings"

	"inflight/internal/text"
	"inflight/model/wire"
)

// Limits that keep a worker's readiness within one frame.
const (
	MaxPlugins   = 32 // in a file; as many again may be added at run time
	MaxLocations = 64
	maxName      = 64
)

// CheckName refuses a name that could not be typed as an argument or shown in a column.
func CheckName[T ~string](what string, name T) error {
	if name == "" || len(name) > maxName || strings.TrimSpace(string(name)) != string(name) || text.Line(string(name)) != string(name) {
		return fmt.Errorf("a %s name must be 1 to %d bytes of plain text with no space at either end, not %.64q", what, maxName, name)
	}
	return nil
}

// CheckPlugin holds a plugin that is added at run time to the rules for one in a file.
func CheckPlugin(spec wire.PluginSpec) error {
	return validate(func(d *document) { checkPlugin(d, at("plugin"), spec) })
}

func checkPlugins(d *document, specs []wire.PluginSpec) {
	if len(specs) > MaxPlugins {
		d.fail(at("plugins").index(MaxPlugins), "there are %d plugins, and the limit is %d", len(specs), MaxPlugins)
	}
	seen := map[wire.PluginName]bool{}
	for i, spec := range specs {
		where := at("plugins").index(i)
		checkPlugin(d, where, spec)
		if seen[spec.Name] {
			d.fail(where.key("name"), "there are two plugins named %q", spec.Name)
		}
		seen[spec.Name] = true
	}
}

func checkPlugin(d *document, where place, spec wire.PluginSpec) {
	require(d, where.key("name"), spec.Name)
	if err := CheckName("plugin", spec.Name); err != nil {
		d.fail(where.key("name"), "%v", err)
	}
	require(d, where.key("command"), spec.Command)
	if spec.Kind != "" && spec.Kind != wire.PluginExec && spec.Kind != wire.PluginMCP {
		d.fail(where.key("kind"), "%s must be %q or %q, not %.64q", where.key("kind"), wire.PluginExec, wire.PluginMCP, spec.Kind)
	}
	if d.has(where.key("timeout_secs")) {
		atLeastOne(d, where.key("timeout_secs"), spec.TimeoutSecs)
	}
}
