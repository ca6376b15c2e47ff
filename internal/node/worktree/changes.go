package worktree

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"

	"inflight/internal/rules/transcript/diff"
)

// Limits that let a whole diff fit in the end of a transcript. The branch has everything.
const (
	maxFileBytes  = 1 << 20
	maxTotalBytes = 6 << 20
	maxFiles      = 5000
)

// Change is git's patch for one file.
type Change struct {
	Path    string
	Patch   string
	Omitted int // the size of hunks that were too large; Patch then has only the header
}

// Changes is how a worktree differs from the commit that it started from.
type Changes struct {
	Files    []Change
	Unlisted int // files past the limit
}

// Changes looks at the worktree as it is now.
func (t *Tree) Changes(ctx context.Context) (Changes, error) {
	tree, err := t.snapshot(ctx)
	if tree == "" {
		return Changes{}, err
	}
	return t.ChangesAt(ctx, tree)
}

// ChangesAt looks at a commit. It may be called after [Tree.Finish].
func (t *Tree) ChangesAt(ctx context.Context, commit string) (Changes, error) {
	output, input := io.Pipe()
	go func() {
		input.CloseWithError(t.repo.git.stream(ctx, input, "diff-tree", "-r", "--patch", "--find-renames", t.Base, commit))
	}()
	return splitPatch(output)
}

// splitPatch reads to the end, and keeps no more than the limits however large the patch is.
func splitPatch(patch io.Reader) (Changes, error) {
	s := splitter{room: maxTotalBytes}
	lines := bufio.NewReaderSize(patch, 64<<10)
	for lineStart := true; ; {
		piece, err := lines.ReadSlice('\n')
		if lineStart && bytes.HasPrefix(piece, []byte("diff --git ")) {
			s.endFile()
		}
		s.add(piece, lineStart)
		lineStart = err == nil
		if errors.Is(err, io.EOF) {
			s.endFile()
			return s.Changes, nil
		} else if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return Changes{}, err
		}
	}
}

type splitter struct {
	Changes
	room          int
	header, hunks []byte
	hunkBytes     int
}

func (s *splitter) add(piece []byte, lineStart bool) {
	if s.hunkBytes == 0 && (!lineStart || !bytes.HasPrefix(piece, []byte("@@ "))) {
		s.header = append(s.header, piece...)
	} else if s.hunkBytes += len(piece); s.hunkBytes <= min(maxFileBytes, s.room) {
		s.hunks = append(s.hunks, piece...)
	}
}

func (s *splitter) endFile() {
	defer func() { s.header, s.hunks, s.hunkBytes = s.header[:0], s.hunks[:0], 0 }()
	if len(s.header) == 0 {
		return
	}
	files, _ := diff.Parse(string(s.header))
	if len(files) == 0 || len(s.Files) == maxFiles {
		s.Unlisted++
		return
	}
	change := Change{Path: files[0].Path(), Patch: string(s.header), Omitted: s.hunkBytes}
	if s.hunkBytes == len(s.hunks) {
		change.Patch, change.Omitted = change.Patch+string(s.hunks), 0
		s.room -= len(s.hunks)
	}
	// A file that became a link comes as a deletion and then a creation.
	if last := len(s.Files) - 1; last >= 0 && s.Files[last].Path == change.Path {
		s.Files[last].Patch += change.Patch
		s.Files[last].Omitted += change.Omitted
		return
	}
	s.Files = append(s.Files, change)
}
