package config

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"inflight/model/wire"
)

// DashboardVersion is the format of the dashboard's file that this release reads and writes.
const DashboardVersion = 1

// Dashboard is a user's own file: the hubs that they watch, and how.
type Dashboard struct {
	Version        int                `toml:"version"`
	CurrentContext string             `toml:"current_context"`
	Theme          string             `toml:"theme"` // a built-in's name, or an absolute path; empty: detect
	ASCII          bool               `toml:"ascii"`
	Mouse          bool               `toml:"mouse"`
	Bell           bool               `toml:"bell"`
	Notify         bool               `toml:"notify"`
	Keys           map[string]Strings `toml:"keys"` // action → the keys that replace its own
	Contexts       map[string]Context `toml:"contexts"`

	File string `toml:"-"` // where it was read from; empty for the defaults
}

// Context is one hub as one user sees it. Flags and the environment may supply what it leaves out.
type Context struct {
	URL                    string         `toml:"url" list:"commas"`
	Namespace              wire.Namespace `toml:"namespace"`
	Name                   wire.AgentName `toml:"name"`
	KeyFile                string         `toml:"key_file"`
	Socket                 string         `toml:"socket"`
	Operator               wire.AgentName `toml:"operator"`
	OperatorKeyFile        string         `toml:"operator_key_file"`
	CAFile                 string         `toml:"ca_file"`
	AllowInsecureTransport bool           `toml:"allow_insecure_transport"`
	ReadOnly               bool           `toml:"read_only"`
}

// DefaultDashboard returns what having no file means.
func DefaultDashboard() Dashboard { return Dashboard{Version: DashboardVersion} }

// DashboardPath returns where the dashboard's file is unless a flag or INFLIGHT_CONFIG names one.
func DashboardPath() string {
	base := os.Getenv("XDG_CONFIG_HOME")
	if !filepath.IsAbs(base) {
		base = ExpandHome("~/.config")
	}
	return filepath.Join(base, "inflight", "config.toml")
}

// LoadDashboard reads the dashboard's file. A missing file's error is [io/fs.ErrNotExist].
func LoadDashboard(path string) (Dashboard, Warnings, error) {
	return load(path, wordName, decodeDashboard)
}

func decodeDashboard(d *document) (Dashboard, Warnings, error) {
	// The version comes first: a newer file's other keys would only be reported as unknown.
	if version, ok := d.tree["version"].(int64); ok && version != DashboardVersion {
		d.fail(at("version"), "the file has format version %d, and this inflight reads version %d; upgrade inflight", version, DashboardVersion)
	}
	dashboard := DefaultDashboard()
	dashboard.File = d.file
	d.decode(&dashboard, refuseUnknown)
	if strings.Contains(dashboard.Theme, "/") || strings.HasSuffix(dashboard.Theme, ".toml") {
		d.resolve(&dashboard.Theme)
	}
	for _, name := range dashboard.ContextNames() {
		context, where := dashboard.Contexts[name], at("contexts", name)
		d.resolve(&context.KeyFile, &context.OperatorKeyFile, &context.Socket, &context.CAFile)
		if d.has(where.key("url")) {
			require(d, where.key("url"), context.URL)
			context.URL = checkURL(d, where.key("url"), context.URL)
		}
		if context.Socket != "" && context.Operator != "" {
			d.fail(where.key("operator"), "context %q has both socket and operator; writes take one path, so keep one", name)
		}
		dashboard.Contexts[name] = context
	}
	if _, _, err := dashboard.Context(dashboard.CurrentContext); err != nil && dashboard.CurrentContext != "" {
		d.fail(at("current_context"), "current_context: %v", err)
	}
	return outcome(d, dashboard)
}

// ProblemAt gives the file and line of a key to a fault that only another package can find, such as
// an unknown theme. keys are the path to it, as in "keys", "cancel".
func (d Dashboard) ProblemAt(cause error, keys ...string) error {
	problem := &Problem{File: d.File, Cause: cause.Error()}
	if source, err := open(d.File, wordName); err == nil {
		problem.Line = source.line(keys)
	}
	return problem
}

// ContextNames returns the names of the contexts, sorted.
func (d Dashboard) ContextNames() []string { return slices.Sorted(maps.Keys(d.Contexts)) }

// Context returns a context and its name. An empty name means the current context, or else the
// only one; when there is neither, the name and the context are empty.
func (d Dashboard) Context(name string) (string, Context, error) {
	names := d.ContextNames()
	switch {
	case name != "":
	case d.CurrentContext != "":
		name = d.CurrentContext
	case len(names) == 1:
		name = names[0]
	default:
		return "", Context{}, nil
	}
	if context, ok := d.Contexts[name]; ok {
		return name, context, nil
	}
	if len(names) == 0 {
		return "", Context{}, fmt.Errorf("there is no context %q, nor any other; 'inflight init --observer' writes one", name)
	}
	if near, found := nearest(name, names); found {
		return "", Context{}, fmt.Errorf("there is no context %q; did you mean %s?", name, near)
	}
	return "", Context{}, fmt.Errorf("there is no context %q; the contexts are %s", name, strings.Join(names, ", "))
}
