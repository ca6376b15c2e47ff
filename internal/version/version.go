// Package version says which build this is.
package version

import (
	"cmp"
	"runtime/debug"
)

// A release sets these through -ldflags; any other build falls back on what Go recorded.
var release, commit string

// Release returns the version, or "dev".
func Release() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "(devel)" {
		return cmp.Or(release, info.Main.Version, "dev")
	}
	return cmp.Or(release, "dev")
}

// Commit returns the commit that was built, or "unknown".
func Commit() string {
	if info, ok := debug.ReadBuildInfo(); ok && commit == "" {
		for _, setting := range info.Settings {
			if setting.Key == "vcs.revision" {
				return setting.Value
			}
		}
	}
	return cmp.Or(commit, "unknown")
}
