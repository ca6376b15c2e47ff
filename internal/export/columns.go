package export

import (
	"cmp"
	"fmt"
	"time"

	"github.com/charmbracelet/x/ansi"

	"inflight/internal/text"
	"inflight/model"
	"inflight/model/wire"
)

func columnsOf[R Row]() []column[R] {
	for _, candidate := range []any{delegationColumns, pastColumns(), agentColumns, pluginColumns, eventColumns, statsColumns} {
		if columns, ok := candidate.([]column[R]); ok {
			return columns
		}
	}
	panic("export: a Row has no columns")
}

// taskWidth is enough of a prompt to tell rows apart whose ids are random.
const taskWidth = 32

type delegation = model.Delegation

var delegationColumns = []column[delegation]{
	timeless("id", "ID", func(d *delegation) cell { return cell{string(d.ID), d.Label()} }),
	timeless("admission", "", func(d *delegation) cell { return number(d.Admission) }),
	timeless("state", "STATE", delegationState),
	timeless("from", "FROM", func(d *delegation) cell { return agent(d.From, d.Namespace) }),
	timeless("to", "TO", func(d *delegation) cell {
		return cell{string(d.To), cmp.Or(string(d.To.In(d.Namespace)), d.Target.String())}
	}),
	timed("started", "AGE", func(d *delegation, now time.Time) cell { return age(d.Started, now) }),
	timed("duration_ms", "DURATION", func(d *delegation, now time.Time) cell {
		length, known := d.Duration(now) // work that has had no worker has not run
		return when(known && d.To != "", millis(length.Milliseconds()))
	}),
	timed("deadline", "LEFT", func(d *delegation, now time.Time) cell {
		left, _, known := d.TimeLeft(now)
		return cell{moment(d.Deadline).exact, when(known, same(text.Span(left))).shown}
	}),
	timeless("ended", "", func(d *delegation) cell { return moment(d.Ended) }),
	plain("attention", "", func(d *delegation) string { return d.Attention }),
	plain("", "TASK", func(d *delegation) string { return ansi.Truncate(text.Line(d.Summary), taskWidth, "…") }),
	timeless("activity", "NOW", func(d *delegation) cell {
		stored := text.Prefixed("stop ", text.StoredStop(&d.Delegation))
		return cell{d.Doing(), cmp.Or(d.Attention, text.InQueue(d.Position, d.WaitsFor), stored, d.Doing())}
	}),
	plain("summary", "", func(d *delegation) string { return d.Summary }),
	plain("request", "", func(d *delegation) wire.RequestID { return d.Request }),
	plain("stop", "", func(d *delegation) wire.Stop { return d.Stop }),
	plain("cancelled_by", "", func(d *delegation) wire.AgentID { return d.CancelledBy.By }),
	plain("error_kind", "", func(d *delegation) wire.ErrorKind { return d.ErrorKind }),
	plain("target", "", func(d *delegation) string { return d.Target.String() }),
	plain("profile", "", func(d *delegation) wire.ProfileName { return d.Profile }),
	plain("location", "", func(d *delegation) wire.LocationName { return d.Location }),
	plain("to_instance", "", func(d *delegation) wire.InstanceID { return d.ToInstance }),
	timeless("parent", "", func(d *delegation) cell { return reference(d.Parent) }),
	timeless("retry_of", "", func(d *delegation) cell { return reference(d.RetryOf) }),
	timeless("changes", "", func(d *delegation) cell { return when(d.Phase != "" || d.Changes > 0, number(d.Changes)) }),
	timeless("tokens", "", func(d *delegation) cell { return when(d.Usage.Tokens > 0, number(d.Usage.Tokens)) }),
	timeless("cost", "", func(d *delegation) cell { return cost(d.Usage) }),
	plain("currency", "", func(d *delegation) string { return d.Usage.Currency }),
	timeless("unverified", "", func(d *delegation) cell { return flag(d.Unverified) }),
	plain("boot", "", func(d *delegation) wire.BootID { return d.Boot }),
	timeless("detached", "", func(d *delegation) cell { return flag(d.Detached) }),
	{name: "priority", signed: true, cell: func(d *delegation, _ time.Time) cell { return number(int(d.Priority)) }},
	timeless("queue_position", "", func(d *delegation) cell { return when(d.Position > 0, number(d.Position)) }),
	plain("stop_reason", "", func(d *delegation) wire.StopReason { return d.StopReason }),
	plain("mode", "", func(d *delegation) wire.Mode { return d.Mode }),
	timeless("denied", "", func(d *delegation) cell { return when(d.Denied > 0, number(d.Denied)) }),
	timeless("context_tokens", "", func(d *delegation) cell { return when(d.Context.Used > 0, number(d.Context.Used)) }),
	timeless("tool_calls", "", func(d *delegation) cell { return when(d.ToolCalls > 0, number(d.ToolCalls)) }),
	timeless("follows", "", func(d *delegation) cell { return reference(d.Follows) }),
	plain("branch", "", func(d *delegation) string { return d.Branch }),
}

func delegationState(d *delegation) cell {
	c := same(string(d.State))
	switch {
	case d.Unverified:
		c.shown += " (unverified)"
	case d.Position > 0:
		c.shown += " (queued)"
	case d.Stop != "" && d.To != "": // work that never had a worker had nothing to stop
		c.shown += " (stop " + string(d.Stop) + ")"
	case d.Request != "":
		c.shown += " (request " + string(d.Request) + ")"
	case d.Denied > 0:
		c.shown += " (" + text.Denied(d.Denied) + ")"
	}
	return c
}

var agentColumns = []column[model.Agent]{
	plain("name", "NAME", func(a *model.Agent) wire.AgentName { return a.Name }),
	plain("type", "TYPE", func(a *model.Agent) wire.AgentType { return a.Type }),
	plain("state", "STATE", func(a *model.Agent) model.AgentState { return a.State }),
	timeless("active_sessions", "ACTIVE", func(a *model.Agent) cell { return when(!a.Unsized, number(a.Active)) }),
	timeless("max_delegated_sessions", "MAX", func(a *model.Agent) cell { return when(!a.Unsized, number(a.MaxSessions)) }),
	plain("instance_id", "INSTANCE", func(a *model.Agent) wire.InstanceID { return a.InstanceID }),
	plain("labels", "LABELS", func(a *model.Agent) string { return a.Labels.String() }),
	timed("last_heartbeat", "HEARTBEAT", func(a *model.Agent, now time.Time) cell { return age(a.LastHeartbeat, now) }),
	timeless("since", "", func(a *model.Agent) cell { return moment(a.Since) }),
	timeless("replicas", "", func(a *model.Agent) cell { return number(a.Replicas) }),
	timeless("ended", "", func(a *model.Agent) cell { return number(a.Recent.Ended) }),
	timeless("failure_rate", "FAILED", func(a *model.Agent) cell { return share(float64(a.Recent.Failed), float64(a.Recent.Ended)) }),
	timeless("p50_ms", "", func(a *model.Agent) cell { return when(a.Recent.P95MS > 0, millis(a.Recent.P50MS)) }),
	timeless("p95_ms", "P95", func(a *model.Agent) cell { return when(a.Recent.P95MS > 0, millis(a.Recent.P95MS)) }),
	timeless("earlier", "", func(a *model.Agent) cell { return number(a.Earlier) }),
	plain("attention", "", func(a *model.Agent) string { return a.Attention }),
	timeless("note", "NOTE", func(a *model.Agent) cell {
		earlier := when(a.Earlier > 0, same(fmt.Sprintf("%d earlier, details unavailable", a.Earlier)))
		return cell{a.Note, cmp.Or(a.Attention, a.Note, earlier.shown)}
	}),
	timeless("unverified", "", func(a *model.Agent) cell { return flag(a.Unverified) }),
}

var pluginColumns = []column[model.PluginRow]{
	plain("agent", "AGENT", func(p *model.PluginRow) wire.AgentName { return p.Agent }),
	plain("instance_id", "", func(p *model.PluginRow) wire.InstanceID { return p.InstanceID }),
	plain("location", "LOCATION", func(p *model.PluginRow) wire.LocationName { return p.Name }),
	plain("state", "STATE", func(p *model.PluginRow) wire.LocationState { return p.State }),
	timeless("applied", "APPLIED", func(p *model.PluginRow) cell { return when(p.State != wire.LocationUnreported, number(p.Applied)) }),
	timeless("requested", "REQUESTED", func(p *model.PluginRow) cell { return when(p.State != wire.LocationUnreported, number(p.Requested)) }),
	plain("waiting", "WAITING", func(p *model.PluginRow) string { return text.ListFunc(p.Waiting, ",", wire.Ref.Label) }),
	plain("profiles", "", func(p *model.PluginRow) string { return names(p.Profiles) }),
	timeless("plugins", "PLUGINS", func(p *model.PluginRow) cell {
		shown := text.ListFunc(p.Plugins, "; ", func(plugin wire.Plugin) string { return describePlugin(plugin, wire.Headline(plugin.Error)) })
		if check := p.AgentCheck; check != nil && check.State == wire.PluginFailed {
			shown = "agent failed: " + wire.Headline(check.Error) + text.Prefixed("; fix: ", check.Fix) + text.Prefixed("; ", shown)
		}
		return cell{
			text.ListFunc(p.Plugins, "\n", func(plugin wire.Plugin) string { return describePlugin(plugin, plugin.Error) }), shown,
		}
	}),
	timeless("unverified", "", func(p *model.PluginRow) cell { return flag(p.Unverified) }),
}

func describePlugin(p wire.Plugin, failure string) string {
	c := p.Contributed
	gave := text.Joined(", ", text.Prefixed("profiles ", names(c.Profiles)), text.Prefixed("mcp ", names(c.MCPServers)), text.Prefixed("env ", names(c.Env)),
		text.Prefixed("tools ", when(c.Tools > 0, number(c.Tools)).shown), when(c.Instructions, same("instructions")).shown)
	words := string(p.Name) + " " + string(p.State)
	if p.DurationMS > 0 {
		words += " in " + millis(p.DurationMS).shown
	}
	if gave != "" {
		words += " (" + gave + ")"
	}
	return words + text.Prefixed(": ", failure)
}

func names[S ~string](items []S) string {
	return text.ListFunc(items, ",", func(s S) string { return string(s) })
}

var eventColumns = []column[model.Event]{
	timeless("ts", "TIME", func(e *model.Event) cell { return moment(e.At) }),
	plain("event", "EVENT", func(e *model.Event) wire.EventKind { return e.Kind }),
	timeless("id", "ID", func(e *model.Event) cell {
		return cell{string(e.ID), cmp.Or(when(e.Admission > 0, reference(e.Ref())).shown, string(e.ID))}
	}),
	timeless("admission", "", func(e *model.Event) cell { return when(e.Admission > 0, number(e.Admission)) }),
	plain("state", "STATE", func(e *model.Event) wire.State { return e.State }),
	timeless("from", "FROM", func(e *model.Event) cell {
		return cell{string(e.From), agent(cmp.Or(e.From, e.Agent), e.Namespace).shown}
	}),
	timeless("to", "TO", func(e *model.Event) cell { return agent(e.To, e.Namespace) }),
	plain("agent", "", func(e *model.Event) wire.AgentID { return e.Agent }),
	plain("instance_id", "", func(e *model.Event) wire.InstanceID { return e.InstanceID }),
	plain("text", "TEXT", func(e *model.Event) string { return e.Text }),
}

func total(sum cell, unreported uint64) cell {
	return cell{sum.exact, text.Total(sum.shown, unreported)}
}

var statsColumns = []column[wire.AgentStats]{
	plain("agent", "AGENT", func(s *wire.AgentStats) wire.AgentID { return s.Agent }),
	timeless("ended", "ENDED", func(s *wire.AgentStats) cell { return number(s.Ended) }),
	timeless("completed", "COMPLETED", func(s *wire.AgentStats) cell { return number(s.Completed) }),
	timeless("failed", "FAILED", func(s *wire.AgentStats) cell { return number(s.Failed) }),
	timeless("success_rate", "SUCCESS", func(s *wire.AgentStats) cell { return share(float64(s.Completed), float64(s.Completed+s.Failed)) }),
	timeless("p50_ms", "P50", func(s *wire.AgentStats) cell { return millis(s.P50MS) }),
	timeless("p95_ms", "P95", func(s *wire.AgentStats) cell { return millis(s.P95MS) }),
	timeless("tokens", "TOKENS", func(s *wire.AgentStats) cell { return total(when(s.Tokens > 0, number(s.Tokens)), s.NoTokens) }),
	timeless("cost", "COST", func(s *wire.AgentStats) cell { return cell{cost(s.Usage).exact, text.TotalCost(s)} }),
	plain("currency", "", func(s *wire.AgentStats) string { return s.Currency }),
}
