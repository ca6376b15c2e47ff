package worker

import (
	"path/filepath"
	"slices"
	"strings"

	"inflight/internal/transcript/acpupdate"
)

// relativeTo shortens the paths of a call that lie within dir. A worktree's own path would fill a
// row, and a path that leaves it should stand out. A command is never changed.
func relativeTo(dir string, tool acpupdate.Tool, isCommand bool) acpupdate.Tool {
	tool.Paths, tool.Edits = slices.Clone(tool.Paths), slices.Clone(tool.Edits)
	for i, path := range tool.Paths {
		tool.Paths[i] = relativePath(dir, path)
	}
	for i, edit := range tool.Edits {
		tool.Edits[i].Path = relativePath(dir, edit.Path)
	}
	if !isCommand && len(dir) > 1 {
		for _, opening := range []string{" ", "`", "'", `"`} {
			tool.Title = strings.ReplaceAll(" "+tool.Title, opening+dir+"/", opening)[1:]
		}
	}
	return tool
}

// relativePath returns path as it is unless it lies within dir. Every path lies within the root, so that is left out.
func relativePath(dir, path string) string {
	if rest, within := strings.CutPrefix(path, dir+"/"); within && len(dir) > 1 && filepath.IsLocal(rest) {
		return rest
	}
	return path
}
