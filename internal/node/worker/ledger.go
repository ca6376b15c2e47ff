package worker

import (
	"cmp"
	"hash/maphash"
	"slices"

	"inflight/internal/node/acp"
	"inflight/model/wire"
)

// With these a full ledger stays under a third of a frame, however its texts are escaped.
const (
	maxTitleBytes    = 400
	maxPathBytes     = 300
	maxAllPathsBytes = 900
	maxPaths         = 16
	morePaths        = "… and more"
)

var (
	changingKinds = []wire.ToolKind{wire.ToolEdit, wire.ToolDelete, wire.ToolMove, wire.ToolExecute}
	harmlessKinds = []wire.ToolKind{"read", "search", "think", "fetch", "switch_mode"}
	toolIDSeed    = maphash.MakeSeed()
)

// call is a tool call as far as it is known. Agents describe one over several updates.
type call struct {
	wire.LedgerEntry
	id        uint64 // a hash, since the agent chooses the length
	harmless  bool
	byCommand bool // the title is the command itself
	pathBytes int
	input     string // kept while the call may yet be held
}

func (c *call) over() bool { return !c.Ended.IsZero() }

// mayBe reports whether an announcement with this call's id is of this call. Agents announce one
// call twice, reuse ids and leave them out; a wrong yes would hide one call behind another.
func (c *call) mayBe(tool acp.Tool) bool {
	switch {
	case tool.ID == "":
		return false
	case c.over():
		return c.Title == "" // its end overtook its announcement
	case c.Status == wire.StepInProgress && c.byCommand && tool.Command != "":
		return c.Title == shortened(tool.Command, maxTitleBytes)
	}
	return true
}

// ledger follows a session's tool calls, oldest first.
type ledger struct {
	calls []*call
	cut   int
	// ended keeps what was running at the ending in progress. An agent that is cancelled calls such
	// work failed, or even completed, which would hide that it was cut off half-way.
	ended bool
}

// note folds in news of a call, and reports whether the entries changed.
func (l *ledger) note(tool acp.Tool, announced bool, now wire.Time) (c *call, changed bool) {
	id := maphash.String(toolIDSeed, string(tool.ID))
	if c = l.find(id); c == nil || announced && !c.mayBe(tool) {
		c = &call{id: id, LedgerEntry: wire.LedgerEntry{ToolCall: wire.ToolCall{Kind: wire.ToolOther}, Status: wire.StepPending, Started: now}}
		l.calls = append(l.calls, c)
		c.merge(tool, now)
		l.trim(c.harmless)
		return c, !c.harmless
	}
	cutOff := l.ended && (tool.Status == wire.StepFailed || tool.Over() && c.Status == wire.StepInProgress)
	if cutOff || announced && c.over() {
		tool.Status = ""
	}
	before := *c
	c.merge(tool, now)
	if c.harmless != before.harmless {
		l.trim(c.harmless)
		return c, true
	}
	same := c.Kind == before.Kind && c.Title == before.Title && c.Status == before.Status && len(c.Paths) == len(before.Paths)
	return c, !c.harmless && !same
}

func (l *ledger) find(id uint64) *call {
	for _, c := range slices.Backward(l.calls) {
		if c.id == id {
			return c
		}
	}
	return nil
}

// classify never takes back that a call changes things.
func (c *call) classify(kind wire.ToolKind) {
	switch {
	case slices.Contains(changingKinds, kind):
		c.Kind, c.harmless = kind, false
	case kind == "" || slices.Contains(changingKinds, c.Kind):
	case slices.Contains(harmlessKinds, kind):
		c.Kind, c.harmless = kind, true
	default: // what is not known to be harmless may have changed something
		c.Kind, c.harmless = wire.ToolOther, false
	}
}

func (c *call) merge(tool acp.Tool, now wire.Time) {
	c.classify(tool.Kind)
	if c.Kind == wire.ToolExecute && tool.Command != "" {
		c.Title, c.byCommand = shortened(tool.Command, maxTitleBytes), true
	} else if !c.byCommand {
		c.Title = shortened(cmp.Or(tool.Title, c.Title, tool.Input), maxTitleBytes)
	}
	for _, path := range tool.Paths {
		c.addPath(shortened(path, maxPathBytes))
	}
	c.input = cmp.Or(shortened(tool.Input, maxInputBytes), c.input)
	switch {
	case tool.Over():
		c.Status, c.input = tool.Status, ""
		if !c.over() {
			c.Ended = now
		}
	case tool.Status != "":
		c.Status, c.Ended = tool.Status, wire.Time{}
	}
}

// addPath only ever appends, so reports can share the slice.
func (c *call) addPath(path string) {
	if slices.Contains(c.Paths, path) || slices.Contains(c.Paths, morePaths) {
		return
	}
	_, size := fit(path, maxPathBytes)
	if c.pathBytes += size; c.pathBytes > maxAllPathsBytes || len(c.Paths) == maxPaths-1 {
		path = morePaths
	}
	c.Paths = append(c.Paths, path)
}

// trim makes room within one class of call. The oldest that has ended goes first: what is
// still running is what an operator needs most.
func (l *ledger) trim(harmless bool) {
	count, oldest, oldestOver := 0, -1, -1
	for i, c := range slices.Backward(l.calls) {
		if c.harmless == harmless {
			if count, oldest = count+1, i; c.over() {
				oldestOver = i
			}
		}
	}
	if count <= wire.MaxLedgerEntries {
		return
	}
	if oldestOver >= 0 {
		oldest = oldestOver
	}
	l.calls = slices.Delete(l.calls, oldest, oldest+1)
	if !harmless {
		l.cut++
	}
}

func (l *ledger) entries() (entries []wire.LedgerEntry) {
	for _, c := range l.calls {
		if !c.harmless {
			entries = append(entries, c.LedgerEntry)
		}
	}
	return entries
}

// current names the newest call that is running, or failing that the newest that is about to.
func (l *ledger) current() string {
	for _, status := range []wire.StepStatus{wire.StepInProgress, wire.StepPending} {
		for _, c := range slices.Backward(l.calls) {
			if c.Status == status {
				return wire.Headline(cmp.Or(c.Title, string(c.Kind)))
			}
		}
	}
	return ""
}
