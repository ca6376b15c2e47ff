package wire

// ErrorWorktree is the kind of a failure to make, set up or commit a delegation's worktree.
const ErrorWorktree ErrorKind = "worktree_failed"

// Workplace is where an agent runs, so that a hub can tell when two of them change one file.
type Workplace struct {
	Host string `json:"host,omitzero"`
	Dir  string `json:"dir,omitzero"`
}

// Overlap names other work that changed the same file while both were live.
type Overlap struct {
	With Ref    `json:"with"`
	Path string `json:"path,omitzero"`
}
