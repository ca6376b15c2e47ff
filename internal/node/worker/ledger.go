package worker

import (
	"cmp"
	"hash/maphash"
	"reflect"
	"slices"

	"inflight/internal/rules/transcript/acpupdate"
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

// maxDetailBytes bounds the details of all the calls that have not ended.
const maxDetailBytes = 32 << 20

var (
	changingKinds = []wire.ToolKind{wire.ToolEdit, wire.ToolDelete, wire.ToolMove, wire.ToolExecute, wire.ToolSubagent}
	harmlessKinds = []wire.ToolKind{"read", "search", "think", "fetch", acpupdate.SwitchMode}
	hashSeed      = maphash.MakeSeed()
)

// call is a tool call as far as it is known. Agents describe one over several updates.
type call struct {
	wire.LedgerEntry
	id        uint64 // a hash, since the agent chooses the length
	harmless  bool
	byCommand bool // the title is the command itself
	pathBytes int
	details   details
	trace     trace
	asked     bool // the agent asked permission for it
	held      bool // and waits for the answer
}

func (c *call) over() bool { return !c.Ended.IsZero() }

// actedUnasked reports whether the call changed a file or ran a command without a permission request.
func (c *call) actedUnasked(commandsAreSandboxed bool) bool {
	switch {
	case c.asked || c.Status != wire.StepCompleted && c.ExitCode == nil:
		return false
	case c.Kind == wire.ToolExecute:
		return c.byCommand && !commandsAreSandboxed
	}
	return c.Kind == wire.ToolEdit || c.Kind == wire.ToolDelete || c.Kind == wire.ToolMove
}

// mayBe reports whether an announcement with this call's id is of this call. Agents announce one
// call twice, reuse ids and leave them out; a wrong yes would hide one call behind another.
func (c *call) mayBe(tool acpupdate.Tool) bool {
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
	dir   string // the agent's; paths within it are kept relative
	calls []*call
	cut   int    // how many were dropped from those that may have changed something
	made  uint64 // all that there have been
	// ended keeps what was running at the ending in progress. An agent that is cancelled calls such
	// work failed, or even completed, which would hide that it was cut off half-way.
	ended bool
}

// change is what news of a call changed.
type change int

const (
	nothingChanged change = iota
	callChanged           // something that is not reported, such as its output
	entriesChanged
)

// news is how an agent tells of a call.
type news int

const (
	updated   news = iota // tool_call_update
	announced             // tool_call
	requested             // session/request_permission
)

// note folds in news of a call.
func (l *ledger) note(tool acpupdate.Tool, how news, now wire.Time) (*call, change) {
	id := maphash.String(hashSeed, string(tool.ID))
	c := l.find(id)
	// A call that has ended keeps no details, so a request that was taken for it would be approved unseen.
	isNew := c == nil || how != updated && !c.mayBe(tool) || how == requested && c.over()
	if isNew {
		c = &call{id: id, LedgerEntry: wire.LedgerEntry{ToolCall: wire.ToolCall{Kind: wire.ToolOther}, Status: wire.StepPending, Started: now}}
		l.calls = append(l.calls, c)
		l.made++
	} else if l.cutsOff(c, tool) || how == announced && c.over() { // a late announcement does not reopen a call
		tool.Status, tool.ExitCode = "", nil
	}
	before := *c
	tool = relativeTo(l.dir, tool, cmp.Or(tool.Kind, c.Kind) == wire.ToolExecute)
	detailsChanged := c.merge(tool, now)
	if isNew || c.harmless != before.harmless {
		l.trim(c.harmless)
	}
	if c.details.size() > before.details.size() {
		l.trimDetails()
	}
	sameEntry := !isNew && reflect.DeepEqual(c.LedgerEntry, before.LedgerEntry)
	switch {
	case !sameEntry && !c.harmless, !isNew && c.harmless != before.harmless:
		return c, entriesChanged
	case !sameEntry, detailsChanged, tool.Printed != "":
		return c, callChanged
	}
	return c, nothingChanged
}

// cutsOff reports whether news of a call's end comes only from our stopping the agent.
func (l *ledger) cutsOff(c *call, tool acpupdate.Tool) bool {
	return l.ended && (tool.Status == wire.StepFailed || tool.Over() && c.Status == wire.StepInProgress)
}

// trimDetails keeps the details of the newest calls.
func (l *ledger) trimDetails() {
	size := 0
	for i, c := range slices.Backward(l.calls) {
		if size += c.details.size(); size > maxDetailBytes && i < len(l.calls)-1 && c.details.size() > 0 {
			c.details = details{lost: true}
		}
	}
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

// merge reports whether the details changed.
func (c *call) merge(tool acpupdate.Tool, now wire.Time) (detailsChanged bool) {
	c.classify(tool.Kind)
	if c.Kind == wire.ToolExecute && tool.Command != "" {
		c.Title, c.byCommand = shortened(tool.Command, maxTitleBytes), true
	} else if !c.byCommand {
		c.Title = shortened(cmp.Or(tool.Title, c.Title, tool.Input), maxTitleBytes)
	}
	for _, path := range tool.Paths {
		c.addPath(shortened(path, maxPathBytes))
	}
	c.Background = c.Background || tool.Background
	if !c.Denied && !c.Background { // the exit code of a launch says nothing of the command
		c.ExitCode = cmp.Or(tool.ExitCode, c.ExitCode)
	}
	switch {
	case c.Denied:
	case c.ExitCode != nil && *c.ExitCode != 0: // opencode calls such a command completed
		c.setStatus(wire.StepFailed, now)
	case c.Background && tool.Status == wire.StepCompleted:
		c.setStatus(wire.StepInProgress, now)
	case c.held && !tool.Over(): // opencode calls it running while it asks
	case tool.Status != "":
		c.setStatus(tool.Status, now)
	}
	return !c.over() && c.details.merge(tool)
}

func (c *call) setStatus(status wire.StepStatus, now wire.Time) {
	c.Status = status
	switch {
	case status != wire.StepCompleted && status != wire.StepFailed:
		c.Ended = wire.Time{}
	case !c.over():
		c.Ended, c.details = now, details{}
	}
}

// addPath only ever appends, so reports can share the slice.
func (c *call) addPath(path string) {
	if slices.Contains(c.Paths, path) || slices.Contains(c.Paths, morePaths) {
		return
	}
	_, size := fit(path, maxPathBytes)
	c.pathBytes += size
	if c.pathBytes > maxAllPathsBytes || len(c.Paths) == maxPaths-1 {
		path = morePaths
	}
	c.Paths = append(c.Paths, path)
}

// trim makes room within one class of call. The oldest that has ended goes first: what is
// still running is what an operator needs most.
func (l *ledger) trim(harmless bool) {
	count, oldest, oldestOver := 0, -1, -1
	for i, c := range slices.Backward(l.calls) {
		if c.harmless != harmless {
			continue
		}
		count, oldest = count+1, i
		if c.over() {
			oldestOver = i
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
			if c.Status == status && (!c.Background || status == wire.StepPending) {
				return wire.Headline(cmp.Or(c.Title, string(c.Kind)))
			}
		}
	}
	return ""
}
