package proc

import (
	"cmp"
	"maps"
	"os"
	"slices"
	"strings"

	"inflight/internal/secret"
)

// The variables that carry our own credentials. No program inherits them.
var credentials = []string{"INFLIGHT_KEY", "INFLIGHT_OPERATOR_KEY", "INFLIGHT_AGENT_TOKEN"}

// A shorter key could be part of an innocent value, such as PATH.
const distinctiveKeyBytes = 12

// Scrubbed returns the environment that OpenAB gives an agent: HOME (else workingDir), PATH, USER,
// and those of the inherit names that are set.
func Scrubbed(workingDir string, inherit ...string) []string {
	values := map[string]string{
		"HOME": cmp.Or(os.Getenv("HOME"), workingDir),
		"PATH": cmp.Or(os.Getenv("PATH"), "/usr/local/bin:/usr/bin:/bin"),
		"USER": cmp.Or(os.Getenv("USER"), "agent"),
	}
	for _, name := range inherit {
		if value, set := os.LookupEnv(name); set {
			values[name] = value
		}
	}
	return With(nil, values)
}

// With returns a copy of env in which values are set.
func With(env []string, values map[string]string) []string {
	merged := make([]string, 0, len(env)+len(values))
	for _, entry := range env {
		name, _, _ := strings.Cut(entry, "=")
		if _, replaced := values[name]; !replaced {
			merged = append(merged, entry)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		merged = append(merged, name+"="+values[name])
	}
	return merged
}

// WithoutKeys returns a copy of env without our credential variables, and without any
// variable, whatever its name, that holds one of keys.
func WithoutKeys(env []string, keys ...secret.Key) []string {
	return slices.DeleteFunc(slices.Clone(env), func(entry string) bool {
		name, value, _ := strings.Cut(entry, "=")
		return slices.Contains(credentials, name) || slices.ContainsFunc(keys, func(key secret.Key) bool {
			if len(key) < distinctiveKeyBytes {
				return key != "" && strings.TrimSpace(value) == string(key)
			}
			return strings.Contains(value, string(key))
		})
	})
}

// Lookup returns a variable of env. The last entry for a name wins.
func Lookup(env []string, name string) (value string, set bool) {
	for _, entry := range slices.Backward(env) {
		if found, value, _ := strings.Cut(entry, "="); found == name {
			return value, true
		}
	}
	return "", false
}
