// Package diff describes changes to files, whether an agent gave the text before and after or git
// gave a patch. It does no I/O, and its texts are as unsafe as their source.
package diff

import (
	"cmp"
	"path"
	"strconv"
	"strings"

	"github.com/aymanbagabas/go-udiff"
	"github.com/bluekeyes/go-gitdiff/gitdiff"

	"inflight/internal/text"
)

const regularFile = 0o100644

// File is the change to one file.
type File struct{ *gitdiff.File }

// Between returns the change from one text of a file to another. It has no hunks when they are equal.
func Between(name, before, after string) File {
	file := &gitdiff.File{OldName: name, NewName: name}
	// The only error is for edits that do not fit the text, and these were made from it.
	unified, _ := udiff.ToUnifiedDiff("", "", before, udiff.Lines(before, after), udiff.DefaultContextLines)
	for _, hunk := range unified.Hunks {
		file.TextFragments = append(file.TextFragments, fragment(hunk))
	}
	return File{file}
}

// Created returns the change that makes a new file.
func Created(name, content string) File {
	f := Between(name, "", content)
	f.OldName, f.IsNew, f.NewMode = "", true, regularFile
	return f
}

func fragment(hunk *udiff.Hunk) *gitdiff.TextFragment {
	f := &gitdiff.TextFragment{OldPosition: int64(hunk.FromLine), NewPosition: int64(hunk.ToLine)}
	for _, line := range hunk.Lines {
		op := gitdiff.OpContext
		switch line.Kind {
		case udiff.Delete:
			op = gitdiff.OpDelete
			f.OldLines++
			f.LinesDeleted++
		case udiff.Insert:
			op = gitdiff.OpAdd
			f.NewLines++
			f.LinesAdded++
		case udiff.Equal:
			f.OldLines++
			f.NewLines++
		}
		f.Lines = append(f.Lines, gitdiff.Line{Op: op, Line: line.Content})
	}
	// An empty side is numbered by the line before it.
	if f.OldLines == 0 {
		f.OldPosition--
	}
	if f.NewLines == 0 {
		f.NewPosition--
	}
	return f
}

// Parse reads a unified diff, git's or a plain one. With an error it returns the files before the fault.
func Parse(patch string) ([]File, error) {
	parsed, _, err := gitdiff.Parse(strings.NewReader(patch))
	files := make([]File, len(parsed))
	for i, file := range parsed {
		files[i] = File{file}
	}
	return files, err
}

// Path returns the file's name after the change, or before it for a file that was deleted.
func (f File) Path() string { return cmp.Or(f.NewName, f.OldName) }

// Unified returns the change in git's format. That cannot name an absolute path, which gets a plain header.
func (f File) Unified() string {
	if !path.IsAbs(f.Path()) {
		return f.String()
	}
	header := "--- " + plainName(f.OldName) + "\n+++ " + plainName(f.NewName) + "\n"
	return header + text.ListFunc(f.TextFragments, "", (*gitdiff.TextFragment).String)
}

func plainName(name string) string {
	if quoted := strconv.Quote(name); quoted != `"`+name+`"` {
		return quoted
	}
	return cmp.Or(name, "/dev/null")
}

// Counts returns how many lines the files gain and lose.
func Counts(files ...File) (added, removed int) {
	for _, f := range files {
		for _, hunk := range f.TextFragments {
			added += int(hunk.LinesAdded)
			removed += int(hunk.LinesDeleted)
		}
	}
	return added, removed
}

// Note says what happened to the file besides changes to its lines, such as "new" or "deleted, binary".
func (f File) Note() string {
	var notes []string
	switch {
	case f.IsNew:
		notes = append(notes, "new")
	case f.IsDelete:
		notes = append(notes, "deleted")
	case f.IsRename:
		notes = append(notes, "renamed from "+f.OldName)
	case f.IsCopy:
		notes = append(notes, "copied from "+f.OldName)
	}
	if f.OldMode != 0 && f.NewMode != 0 && f.OldMode != f.NewMode {
		notes = append(notes, "mode "+f.NewMode.Perm().String())
	}
	if f.IsBinary {
		notes = append(notes, "binary")
	}
	return strings.Join(notes, ", ")
}
