package wire

// OpTranscript is the socket op that reads a transcript.
const OpTranscript Method = "transcript"

// The format and the limits of a transcript.
const (
	TranscriptVersion  = 1
	MaxTranscriptBytes = 16 << 20 // past it the start and the end are kept
	MaxTranscriptWait  = 20       // seconds, in a [TranscriptQuery]
)

// Seq numbers the entries of one transcript, from 1.
type Seq uint64

// EntryKind says which fields of an [Entry] are set. Readers skip a kind that they do not know.
type EntryKind string

// The kinds of entry.
const (
	EntryPrompt     EntryKind = "prompt"     // always the first: Version, Text, Actor
	EntrySession    EntryKind = "session"    // Path is the agent's directory
	EntrySetup      EntryKind = "setup"      // a worktree's setup: first Command, then output as Text, last Status
	EntryUpdate     EntryKind = "update"     // Update is the agent's ACP session update
	EntryPermission EntryKind = "permission" // Update is the ACP tool call that the agent asks about; Request, if it is held
	EntryDecision   EntryKind = "decision"   // Request, Verdict, and Actor or else Text to say what decided
	EntryMessage    EntryKind = "message"    // Actor's Text was given to the agent, as Delivery says; with no Actor it is the worker's
	EntryStderr     EntryKind = "stderr"     // Text, which need not be whole lines
	EntryNotice     EntryKind = "notice"     // the worker's own Text
	EntryWorktree   EntryKind = "worktree"   // Branch and Commit, which it starts from
	EntryFile       EntryKind = "file"       // Text is git's patch for Path since the worktree began; empty if it is as it was
	EntryCommit     EntryKind = "commit"     // Branch and Commit, empty if nothing changed; every changed file's entry follows
	EntryPart       EntryKind = "part"       // Text is piece Part of Parts of the JSON of an entry too large for a frame
	EntryCut        EntryKind = "cut"        // stands for the Count entries up to its Seq, which were not kept
	EntryEnd        EntryKind = "end"        // always the last: Status, Text
)

// Verdict is what became of a permission request.
type Verdict string

// The verdicts.
const (
	VerdictApproved  Verdict = "approved"
	VerdictDenied    Verdict = "denied"
	VerdictWithdrawn Verdict = "withdrawn"
)

// Entry is one thing that happened in a delegation. Its time is on the worker's clock, and its
// texts are remote text.
type Entry struct {
	Seq      Seq       `json:"seq"`
	At       Time      `json:"ts,omitzero"`
	Kind     EntryKind `json:"kind"`
	Version  int       `json:"version,omitzero"`
	Text     string    `json:"text,omitzero"`
	Update   Raw       `json:"update,omitzero"` // unchanged; in Text instead when it is not strictly valid JSON
	Actor    Actor     `json:"actor,omitzero"`
	Request  RequestID `json:"request,omitzero"`
	Verdict  Verdict   `json:"verdict,omitzero"`
	Delivery Delivery  `json:"delivery,omitzero"`
	Status   Status    `json:"status,omitzero"`
	Command  string    `json:"command,omitzero"`
	Path     string    `json:"path,omitzero"`
	Branch   string    `json:"branch,omitzero"`
	Commit   string    `json:"commit,omitzero"`
	Part     int       `json:"part,omitzero"`
	Parts    int       `json:"parts,omitzero"`
	Count    uint64    `json:"count,omitzero"`
}

// TranscriptQuery asks for one page of a transcript.
type TranscriptQuery struct {
	Ref      Ref    `json:"ref"`
	After    Seq    `json:"after,omitzero"`
	Tail     bool   `json:"tail,omitzero"`      // the last page, in place of the one that follows After
	WaitSecs uint64 `json:"wait_secs,omitzero"` // for an entry, when there is none after After yet
}

// TranscriptPage answers a [TranscriptQuery].
type TranscriptPage struct {
	Entries []Entry `json:"entries"`
	Last    Seq     `json:"last"`          // the latest entry that the hub has
	Over    bool    `json:"over,omitzero"` // no entry will follow Last
}

type (
	// TranscriptOp asks for a page of a transcript. → [TranscriptReply]
	TranscriptOp struct{ TranscriptQuery }
	// TranscriptReply holds the page.
	TranscriptReply struct{ TranscriptPage }
)
