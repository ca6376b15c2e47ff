package config

import (
	"os"
	"path/filepath"
	"strings"
)

// ExpandHome replaces a leading ~ with the user's home directory.
func ExpandHome(path string) string {
	if path != "~" && !strings.HasPrefix(path, "~/") {
		return path
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return path
	}
	return filepath.Join(home, path[1:])
}

// resolve makes paths absolute, from the directory of the file that holds them.
func (d *document) resolve(paths ...*string) {
	for _, path := range paths {
		*path = ExpandHome(*path)
		if *path != "" && !filepath.IsAbs(*path) {
			*path = absolute(filepath.Join(filepath.Dir(ExpandHome(d.file)), *path))
		}
	}
}

func absolute(path string) string {
	if abs, err := filepath.Abs(path); err == nil {
		return abs
	}
	return path
}
