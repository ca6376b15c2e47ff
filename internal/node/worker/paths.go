package worker

import (
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"inflight/internal/rules/transcript/acpupdate"
)

// maxReplacedBytes bounds a file that is read to show what an edit would replace.
const maxReplacedBytes = 1 << 20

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

// existingContent returns what a file holds, or nil if there is none. unread means that there is one
// which is not text, is too large, or lies outside dir: the worker may be able to read more than its agent.
func existingContent(dir, path string) (content *string, unread bool) {
	whole := path
	if !filepath.IsAbs(path) {
		whole = filepath.Join(dir, path)
	}
	info, err := os.Stat(whole)
	switch {
	case err != nil || path == "":
		return nil, false
	case !info.Mode().IsRegular():
		return nil, true
	}
	file, err := os.OpenInRoot(dir, path)
	if err != nil {
		return nil, true
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxReplacedBytes+1))
	if err != nil || len(data) > maxReplacedBytes || !utf8.Valid(data) {
		return nil, true
	}
	return new(string(data)), false
}
