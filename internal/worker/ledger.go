package worker

import (
	"cmp"
	"hash/maphash"
	"slices"

	"inflight/internal/acp"
	"inflight/model/wire"
)

// With these a full ledger stays under a third of a frame, however its texts are escaped.
const (
	maxTitleBytes    = 400
	maxPathBytes     = 300
	maxAllPathsBytes = 900
	maxPaths         = 16
	maxHarmlessCalls = 64
	morePaths        = "… and more"
)

var toolIDSeed = maphash.MakeSeed()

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
	// An id that is announced again after its end is a new call.
	if c = l.find(id); c == nil || announced && c.over() {
		c = &call{id: id, LedgerEntry: wire.LedgerEntry{ToolCall: wire.ToolCall{Kind: wire.ToolOther}, Status: wire.StepPending, Started: now}}
		l.calls = append(l.calls, c)
		c.merge(tool, now)
		l.trim(c.harmless)
		return c, !c.harmless
	}
	if l.ended && (tool.Status == wire.StepFailed || tool.Over() && c.Status == wire.StepInProgress) {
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

func (c *call) merge(tool acp.Tool, now wire.Time) {
	switch tool.Kind {
	case "":
	case "read", "search", "think", "fetch", "switch_mode":
		c.Kind, c.harmless = tool.Kind, true
	case wire.ToolEdit, wire.ToolDelete, wire.ToolMove, wire.ToolExecute:
		c.Kind, c.harmless = tool.Kind, false
	default: // what is not known to be harmless may have changed something
		c.Kind, c.harmless = wire.ToolOther, false
	}
	if c.Kind == wire.ToolExecute && tool.Command != "" {
		c.Title, c.byCommand = shortened(tool.Command, maxTitleBytes), true
	} else if tool.Title != "" && !c.byCommand {
		c.Title = shortened(tool.Title, maxTitleBytes)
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
	limit, count, oldest, oldestOver := wire.MaxLedgerEntries, 0, -1, -1
	if harmless {
		limit = maxHarmlessCalls
	}
	for i, c := range slices.Backward(l.calls) {
		if c.harmless == harmless {
			if count, oldest = count+1, i; c.over() {
				oldestOver = i
			}
		}
	}
	if count <= limit {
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
