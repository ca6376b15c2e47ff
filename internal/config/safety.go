package config

import (
	"iter"
	"maps"
	"slices"

	"inflight/model/wire"
)

// safetyKeys are the settings whose default permits more than what a user would write: an agent
// that is granted everything, has no budget, or runs in the home directory; prompts on disk; keys in clear text.
// Where OpenAB ignores unknown keys we only warn, but a slip in one of these refuses the file.
var safetyKeys = []string{
	"permissions", "working_dir", "isolate", "profile", "plugins", "default_config_options", "prompt_hard_timeout_secs", "max_tool_calls", "max_cost",
	"metadata_only", "tls_cert_file", "tls_key_file", "max_deadline_secs", "max_delegated_sessions_cap",
}

// meantForSafety returns the safety key that an unknown key, or one in the unknown table that it
// heads, was probably meant to be. siblings are the keys that its own table takes.
func (d *document) meantForSafety(name string, value any, siblings []string) (safetyKey string, found bool) {
	inThisFile := slices.DeleteFunc(slices.Clone(safetyKeys), func(key string) bool {
		_, known := homeOf(key, d.root, nil)
		return !known
	})
	var search func(name string, value any, siblings []string, depth int) (string, bool)
	search = func(name string, value any, siblings []string, depth int) (string, bool) {
		if near, ok := nearest(name, slices.Concat(siblings, inThisFile)); ok && slices.Contains(inThisFile, near) {
			return near, true
		}
		if restricts(value) && slices.Contains(inThisFile, "permissions") {
			return "permissions", true // whatever it is called: approval = "ask"
		}
		for inner, innerValue := range entriesOf(value) {
			if depth < maxDepth {
				if key, ok := search(inner, innerValue, nil, depth+1); ok {
					return key, true
				}
			}
		}
		return "", false
	}
	return search(name, value, siblings, 0)
}

// entriesOf returns the keys and values of a table, or of every table in a list, in a fixed order.
func entriesOf(value any) iter.Seq2[string, any] {
	tables, isList := value.([]any)
	if !isList {
		tables = []any{value}
	}
	return func(yield func(string, any) bool) {
		for _, element := range tables {
			table, _ := element.(map[string]any)
			for _, name := range slices.Sorted(maps.Keys(table)) {
				if !yield(name, table[name]) {
					return
				}
			}
		}
	}
}

func restricts(value any) bool { return value == string(Ask) || value == string(Deny) }

// refuseStrayPermissions catches a line added at the end of a file, where the last table is one that
// takes any key, or one that we skip.
func (d *document) refuseStrayPermissions(where place, table any) {
	for name, value := range entriesOf(table) {
		if name == "permissions" && restricts(value) {
			d.fail(where.key(name), "%s has no effect there, so every request would be granted; it belongs under [agent]", where.key(name))
		}
		if name == "max_tool_calls" || name == "max_cost" {
			d.fail(where.key(name), "%s has no effect there, so there would be no limit; it belongs under [agent]", where.key(name))
		}
	}
}

// refuseStrayPrivacy catches metadata_only under a misspelling of a namespace that lacks it.
func (h Hub) refuseStrayPrivacy(d *document, unused wire.Namespace) {
	if !h.Policy(unused).MetadataOnly {
		return
	}
	var unlisted []string
	for _, agent := range h.Agents {
		if _, listed := h.Namespaces[agent.Namespace]; !listed {
			unlisted = append(unlisted, string(agent.Namespace))
		}
	}
	if near, found := nearest(string(unused), unlisted); found {
		d.fail(at("namespaces", string(unused)), "no agent is in namespace %q, so its metadata_only protects nothing; did you mean %s? If not, add [namespaces.%[2]s] too", unused, near)
	}
}
