package dialog

import (
	"cmp"
	"strings"

	tea "github.com/charmbracelet/bubbletea"

	"inflight/internal/text"
	"inflight/model"
	"inflight/model/wire"
	"inflight/theme"
	"inflight/ui/internal/describe"
	"inflight/ui/internal/session"
	"inflight/ui/internal/widget"
)

// OnHeld reports whether the selected delegation waits for a decision.
func OnHeld(host session.Host) bool {
	d, why := session.SelectedWork(host)
	return why == "" && d.State == wire.StateHeld
}

// WhyNotDecide guards [Decide].
func WhyNotDecide(kind wire.ActKind) func(session.Host) string {
	return func(host session.Host) string {
		d, why := session.SelectedWork(host)
		if why == "" && d.State != wire.StateHeld {
			why = d.Label() + " is not held for a decision"
		}
		return cmp.Or(host.Session().WhyNotAct(wire.Act{Kind: kind}), why, host.Session().WhyNotAct(wire.Act{Kind: kind, Ref: d.Ref}))
	}
}

// Decide answers the request that is on screen now, and no later one.
func Decide(kind wire.ActKind) func(session.Host) tea.Cmd {
	return func(host session.Host) tea.Cmd {
		s := host.Session()
		target, _ := session.SelectedWork(host)
		if target.Asking && kind == wire.ActApprove {
			return openAnswerForm(host, target)
		}
		act, words := wire.Act{Kind: kind, Ref: target.Ref, Request: target.Request}, wordDecision(kind, &target)
		c := &Confirmation{Title: words.question, Verb: words.verb, About: target.Ref, reason: reasonField()}
		if kind == wire.ActDeny && !target.Asking && !target.OverBudget {
			c.reason = widget.NewField("", "optional, and the agent is told it; tab to type one")
		}
		c.blocked = func() string {
			if why := s.WhyNotAct(act); why != "" || kind == wire.ActDeny {
				return why
			}
			return s.WhyHoldUnseen(act.Ref, act.Request)
		}
		c.Write = func(d *widget.Document) {
			detail, _ := s.Detail(target.Ref)
			if detail.Hold != nil && detail.Hold.Request == act.Request {
				describe.Hold(d, &detail)
				if detail.Hold.Lasting { // which may be learnt only after the dialog has opened
					c.Verb = strings.TrimSuffix(words.verb, onlyOnce)
				}
			} else {
				d.Text(theme.Bold, "  "+cmp.Or(target.Asks, "(the request's text is withheld)"))
			}
			d.Gap()
			d.Fact("Request", theme.Plain, string(act.Request))
			d.Fact("Route", theme.Plain, describe.Route(&target.Delegation))
			d.Fact("Prompt", theme.Plain, target.Summary)
			d.Gap()
			describe.Ledger(s, d, withoutAskedCall(detail), decisionLedgerLines, "")
		}
		c.Confirm = func(_ session.Host, reason string) tea.Cmd {
			act.Reason = reason
			return s.SendAct(act, words.subject, words.done)
		}
		return host.Open(c)
	}
}

const (
	decisionLedgerLines = 3 // the request needs the room
	onlyOnce            = ", once"
)

// withoutAskedCall takes the held call out of the ledger: it has changed nothing yet.
func withoutAskedCall(detail model.Detail) *model.Detail {
	if n := len(detail.Ledger); n > 0 && detail.Hold != nil && detail.Ledger[n-1].Status == wire.StepPending && detail.Ledger[n-1].Kind == detail.Hold.Kind {
		detail.Ledger, detail.Changes = detail.Ledger[:n-1], detail.Changes-1
	}
	return &detail
}

// decisionWords are a confirmation's title and what y does, and then "<subject> is <done>".
type decisionWords struct{ question, verb, subject, done string }

func wordDecision(kind wire.ActKind, target *model.Delegation) decisionWords {
	label := target.Label()
	switch approves := kind == wire.ActApprove; {
	case target.Asking:
		return decisionWords{"Decline the question of " + label + "?", "decline it", "The question of " + label, "declined"}
	case target.OverBudget && approves:
		return decisionWords{"Give " + label + " more budget?", "grant as much again", "More budget for " + label, "approved"}
	case target.OverBudget:
		return decisionWords{"Deny " + label + " more budget?", "deny it, which fails the work", "More budget for " + label, "denied"}
	case approves:
		return decisionWords{"Approve this request of " + label + "?", "approve it" + onlyOnce, "The request of " + label, "approved"}
	}
	return decisionWords{"Deny this request of " + label + "?", "deny it" + onlyOnce, "The request of " + label, "denied"}
}

// OnCordoned reports whether the selected agent is cordoned.
func OnCordoned(host session.Host) bool {
	agent, why := session.SelectedAgent(host)
	return why == "" && agent.Cordon != nil
}

// OnUncordoned is the opposite of [OnCordoned].
func OnUncordoned(host session.Host) bool { return !OnCordoned(host) }

// WhyNotCordon guards [Cordon].
func WhyNotCordon(kind wire.ActKind) func(session.Host) string {
	return func(host session.Host) string {
		agent, why := session.SelectedAgent(host)
		switch {
		case why != "":
		case agent.Type != wire.Worker:
			why = string(agent.Name) + " is not a worker"
		case kind == wire.ActCordon && agent.Cordon != nil:
			why = string(agent.Name) + " is already cordoned"
		case kind == wire.ActUncordon && agent.Cordon == nil:
			why = string(agent.Name) + " is not cordoned"
		}
		return cmp.Or(host.Session().WhyNotAct(wire.Act{Kind: kind}), why)
	}
}

// Cordon is the action that asks before cordoning or uncordoning the selected worker.
func Cordon(kind wire.ActKind) func(session.Host) tea.Cmd {
	verb := "Cordon"
	if kind == wire.ActUncordon {
		verb = "Uncordon"
	}
	return func(host session.Host) tea.Cmd {
		s := host.Session()
		agent, _ := session.SelectedAgent(host)
		act := wire.Act{Kind: kind, Agent: agent.Name}
		c := &Confirmation{
			Title: verb + " " + string(agent.Name) + "?", Verb: string(kind), reason: reasonField(),
			blocked: func() string { return s.WhyNotAct(act) },
			Write:   func(d *widget.Document) { writeCordon(s, d, &agent, act) },
			Confirm: func(_ session.Host, reason string) tea.Cmd {
				act.Reason = reason
				who := string(agent.Name) + text.Prefixed(" instance ", string(act.InstanceID))
				return s.SendAct(act, who, string(kind)+"ed")
			},
		}
		if agent.Online && agent.InstanceID != "" {
			c.option = &option{widget.Hint{Key: "i", Does: "one instance/all"}, func() {
				if act.InstanceID == "" {
					act.InstanceID = agent.InstanceID
				} else {
					act.InstanceID = ""
				}
			}}
		}
		return host.Open(c)
	}
}

func writeCordon(s *session.Session, d *widget.Document, agent *model.Agent, act wire.Act) {
	if act.Kind == wire.ActCordon {
		d.Text(theme.Plain, "It finishes what it has and gets nothing new, even after it reconnects.")
	} else {
		d.Text(theme.Plain, "It may be given new work again.")
		d.Fact("Cordoned", theme.Plain, "by "+describe.Actor(s, *agent.Cordon))
	}
	d.Gap()
	reach := "every instance of " + string(agent.Name) + " (" + text.Count(agent.Replicas) + " connected)"
	if act.InstanceID != "" {
		reach = "only instance " + string(act.InstanceID)
	}
	d.Fact("Applies to", theme.Bold, reach)
	var work []model.Delegation
	for _, replica := range s.Fleet.Replicas(agent.Name) {
		if act.InstanceID == "" || replica.InstanceID == act.InstanceID {
			work = append(work, s.Fleet.Work(replica.AgentKey)...)
		}
	}
	if len(work) > 0 {
		d.Heading("Its work", "goes on")
		describe.Work(s, d, work)
	}
}
