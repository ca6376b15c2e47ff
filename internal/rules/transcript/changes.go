package transcript

import (
	"maps"
	"slices"

	"inflight/internal/rules/transcript/diff"
	"inflight/internal/text"
	"inflight/model/wire"
)

// Changes is what a delegation changed.
type Changes struct {
	Files     []File
	Branch    string // set when the diff is git's own; otherwise it is the agent's account
	Committed bool
	Caveats   []string // ways in which the diff may not be whole, as sentences
}

// File is the changes to one path, in the order that they were made.
type File struct {
	Path    string
	Diffs   []diff.File
	Omitted bool // its lines were too large for a transcript
	patch   string
}

type worktree struct {
	branch    string
	committed bool
	whole     bool // no entry of a file has been cut
	files     map[string]*File
	unlisted  uint64
}

func (f *Fold) followWorktree(e wire.Entry) {
	w := &f.worktree
	f.Changed = e.Seq
	switch {
	case e.Kind == wire.EntryFile && w.files == nil: // its beginning has not been read
	case e.Kind == wire.EntryFile && e.Text == "":
		delete(w.files, e.Path)
	case e.Kind == wire.EntryFile:
		w.files[e.Path] = &File{Path: e.Path, Omitted: e.Count > 0, patch: e.Text}
	case e.Kind == wire.EntryWorktree:
		*w = worktree{branch: e.Branch, whole: true, files: map[string]*File{}}
		f.aside(Notice, "Working on branch "+e.Branch+", from "+wire.Clip(e.Commit, shortHash)+".")
	default: // the commit, after which every file is sent again
		*w = worktree{branch: e.Branch, whole: true, committed: true, files: map[string]*File{}, unlisted: e.Count}
		if e.Commit == "" {
			f.aside(Notice, "Nothing changed, so nothing was committed.")
		} else {
			f.aside(Notice, "Committed "+wire.Clip(e.Commit, shortHash)+" to "+e.Branch+".")
		}
	}
}

const shortHash = 8

// Changes returns git's diff for work in a worktree, and otherwise the edits that the agent says it completed.
func (f *Fold) Changes() Changes {
	if f.worktree.files != nil {
		return f.worktree.changes()
	}
	var c Changes
	commands, place := 0, map[string]int{}
	for _, b := range f.Blocks {
		call := b.Call
		if call == nil || call.Denied() || call.Held() {
			continue
		}
		if len(call.edits) == 0 && slices.Contains(mayChange, call.Kind) {
			commands++
		}
		if call.Status != wire.StepCompleted {
			continue
		}
		for _, d := range call.Diffs() {
			at, seen := place[d.Path()]
			if !seen {
				at, place[d.Path()], c.Files = len(c.Files), len(c.Files), append(c.Files, File{Path: d.Path()})
			}
			c.Files[at].Diffs = append(c.Files[at].Diffs, d)
		}
	}
	if commands > 0 {
		c.Caveats = append(c.Caveats, "It leaves out anything that "+text.Plural(commands, "other tool call")+" may have changed.")
	}
	if f.wasCut {
		c.Caveats = append(c.Caveats, "Edits in the part of the transcript that was cut are missing.")
	}
	return c
}

var mayChange = []wire.ToolKind{wire.ToolExecute, wire.ToolEdit, wire.ToolDelete, wire.ToolMove, wire.ToolOther, wire.ToolSubagent, ""}

func (w *worktree) changes() Changes {
	c := Changes{Branch: w.branch, Committed: w.committed}
	omitted := w.unlisted
	for _, path := range slices.Sorted(maps.Keys(w.files)) {
		file := w.files[path]
		if file.Diffs == nil {
			var err error
			file.Diffs, err = diff.Parse(file.patch)
			file.Omitted = file.Omitted || err != nil
		}
		c.Files = append(c.Files, *file)
		if file.Omitted {
			omitted++
		}
	}
	if omitted > 0 {
		c.Caveats = append(c.Caveats, "The lines of "+text.Plural(omitted, "file")+" did not fit in the transcript; git has them.")
	}
	if !w.whole {
		c.Caveats = append(c.Caveats, "Part of the transcript was cut, so files may be missing or out of date.")
	}
	return c
}

// Source says whose account the diff is, as a sentence.
func (c Changes) Source() string {
	switch {
	case c.Branch == "" && !c.Committed:
		return "This is the agent's own account of its edits."
	case c.Committed && len(c.Files) > 0:
		return "This is git's diff, committed to " + c.Branch + "."
	case c.Committed && c.Branch != "": // only a branch with changes is kept
		return "This is git's diff of this attempt alone; " + c.Branch + " keeps the changes of earlier ones."
	case c.Committed:
		return "This is git's diff of its worktree."
	}
	return "This is git's diff of the worktree of " + c.Branch + ", not yet committed."
}

// Nothing says that there are no files, and claims no more than is known.
func (c Changes) Nothing() string {
	if c.Branch == "" && !c.Committed {
		return "No edit has been reported"
	}
	if c.Committed && c.Branch != "" {
		return "This attempt changed nothing"
	}
	return "Nothing has changed"
}

// Counts returns how many lines all files gain and lose.
func (c Changes) Counts() (added, removed int) {
	for _, file := range c.Files {
		a, r := diff.Counts(file.Diffs...)
		added, removed = added+a, removed+r
	}
	return added, removed
}

// Unified returns the changes as a patch. It is remote text, with its tabs and control characters.
func (c Changes) Unified() string { return text.ListFunc(c.Files, "", File.unified) }

// Record is one file of a diff, as a script reads it.
type Record struct {
	Path    string `json:"path"`
	Added   int    `json:"added"`
	Removed int    `json:"removed"`
	Source  string `json:"source"` // "git" or "agent"
	Branch  string `json:"branch,omitzero"`
	Omitted bool   `json:"omitted,omitzero"` // the patch lacks its lines
	Patch   string `json:"patch"`
}

// Records returns one for each file.
func (c Changes) Records() []Record {
	records := make([]Record, len(c.Files))
	for i, file := range c.Files {
		r := Record{Path: file.Path, Source: "agent", Branch: c.Branch, Omitted: file.Omitted, Patch: file.unified()}
		r.Added, r.Removed = diff.Counts(file.Diffs...)
		if c.Branch != "" {
			r.Source = "git"
		}
		records[i] = r
	}
	return records
}

func (f File) unified() string {
	if f.patch != "" {
		return f.patch
	}
	return text.ListFunc(f.Diffs, "", diff.File.Unified)
}
