package text

import (
	"cmp"
	"fmt"
	"strconv"

	"inflight/model/wire"
)

const notReported = "not reported"

// NotEnforced warns that an agent cannot be held to a worker's setting.
func NotEnforced(setting wire.Permissions) string {
	return fmt.Sprintf("permissions %s is not enforced: the agent may act without asking", setting)
}

// Supervision returns "plan, permissions ask", without the parts that are not known.
func Supervision(s wire.Supervision) string {
	permissions := Prefixed("permissions ", string(s.Permissions))
	if s.NotEnforced {
		permissions = NotEnforced(s.Permissions)
	}
	return Joined(", ", string(s.Mode), permissions)
}

// Spent returns "21,000 tokens, 0.25 USD", and says what the agent did not report.
func Spent(u wire.Usage) string {
	switch cost := Cost(u); {
	case u.Tokens == 0 && cost == "":
		return notReported
	case u.Tokens == 0:
		return cost + ", tokens " + notReported
	default:
		return Plural(u.Tokens, "token") + ", " + cmp.Or(cost, "cost "+notReported)
	}
}

// ContextShare returns how full a context is, or "" when that is not known.
func ContextShare(c wire.Context) string {
	if c.Used == 0 || c.Size == 0 {
		return ""
	}
	return Percent(float64(c.Used) / float64(c.Size))
}

// Context returns "5% full, 10,500 of 200,000 tokens", or as much of that as is known.
func Context(c wire.Context) string {
	switch {
	case c.Used == 0:
		return ""
	case c.Size == 0:
		return Plural(c.Used, "token")
	}
	return ContextShare(c) + " full, " + Count(c.Used) + " of " + Plural(c.Size, "token")
}

// Denied returns "1 request denied", or "" for none.
func Denied(requests int) string {
	if requests == 0 {
		return ""
	}
	return Plural(requests, "request") + " denied"
}

// CallOutcome says what a ledger entry's status leaves unsaid, or "". live is whether its delegation is.
func CallOutcome(e wire.LedgerEntry, live bool) string {
	switch {
	case e.Denied:
		return "denied"
	case e.ExitCode != nil && *e.ExitCode != 0:
		return "exit " + strconv.Itoa(*e.ExitCode)
	case e.Background && e.Status == wire.StepInProgress && live:
		return "still running, in the background"
	case e.Background && e.Status == wire.StepInProgress:
		return "left unfinished in the background when the turn ended"
	case e.Kind == wire.ToolSubagent && e.Status != wire.StepPending:
		return "its changes may not be visible"
	case ExitUnknown(e):
		return "exit code " + notReported
	}
	return ""
}

// ExitUnknown reports whether a command ended, and the agent did not say how.
func ExitUnknown(e wire.LedgerEntry) bool {
	return e.Kind == wire.ToolExecute && e.Status == wire.StepCompleted && e.ExitCode == nil
}

// Total marks a sum over ended delegations, of which some may have reported nothing.
func Total(sum string, unreported uint64) string {
	switch {
	case sum == "":
		return notReported
	case unreported > 0:
		return ">" + sum
	}
	return sum
}

// TotalCost is [Total] for an agent's costs, which have no sum when they are in several currencies.
func TotalCost(s *wire.AgentStats) string {
	if s.Cost == 0 && s.Currency != "" {
		return s.Currency
	}
	return Total(Cost(s.Usage), s.NoCost)
}

// Overlap says which file other work also changed, or returns "".
func Overlap(o wire.Overlap) string {
	if o == (wire.Overlap{}) {
		return ""
	}
	return cmp.Or(o.Path, "a file") + " was also changed by " + o.With.Label()
}
