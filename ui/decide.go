package ui

import (
	"cmp"
	"context"

	tea "github.com/charmbracelet/bubbletea"

	"inflight/internal/text"
	"inflight/model"
	"inflight/model/wire"
	"inflight/theme"
)

// send performs an act that is over once the hub has taken it.
func (s *session) send(act wire.Act, subject, done string) tea.Cmd {
	return s.call(func(ctx context.Context) step {
		_, err := s.Commands.Act(ctx, act)
		return func(a *app) tea.Cmd {
			if err = unanswered(err); err != nil {
				return a.fail(wasNot(subject, done, err), err)
			}
			return a.succeed(subject + " is " + done + ".")
		}
	})
}

func (a *app) onHeld() bool {
	d, why := a.selectedWork()
	return why == "" && d.State == wire.StateHeld
}

func whyNotDecide(kind wire.ActKind) func(*app) string {
	return func(a *app) string {
		d, why := a.selectedWork()
		if why == "" && d.State != wire.StateHeld {
			why = d.Label() + " is not held for a decision"
		}
		return cmp.Or(a.session.whyNotAct(wire.Act{Kind: kind}), why, a.session.whyNotAct(wire.Act{Kind: kind, Ref: d.Ref}))
	}
}

// decide answers the request that is on screen now, and no later one.
func decide(kind wire.ActKind) func(*app) tea.Cmd {
	verb, past := "Approve", "approved"
	if kind == wire.ActDeny {
		verb, past = "Deny", "denied"
	}
	return func(a *app) tea.Cmd {
		s := a.session
		target, _ := a.selectedWork()
		act := wire.Act{Kind: kind, Ref: target.Ref, Request: target.Request}
		return a.ask(&confirmation{
			title: verb + " this request of " + target.Label() + "?", verb: string(kind) + " it, once", about: target.Ref, reason: reasonField(),
			blocked: func() string { return s.whyNotAct(act) },
			write: func(d *document) {
				detail, _ := s.fleet.Detail(target.Ref)
				if detail.Hold != nil && detail.Hold.Request == act.Request {
					writeHold(d, detail.Hold)
				} else {
					d.text(theme.Bold, "  "+cmp.Or(target.Asks, "(the request's text is withheld)"))
				}
				d.gap()
				d.fact("Request", theme.Plain, string(act.Request))
				d.fact("Route", theme.Plain, route(&target.Delegation))
				d.fact("Prompt", theme.Plain, target.Summary)
				d.gap()
				s.writeLedger(d, &detail, dialogLedgerLines, "")
			},
			confirm: func(_ *app, reason string) tea.Cmd {
				act.Reason = reason
				return s.send(act, "The request of "+target.Label(), past)
			},
		})
	}
}

func (a *app) onCordoned() bool {
	agent, why := a.selectedAgent()
	return why == "" && agent.Cordon != nil
}

func (a *app) onUncordoned() bool { return !a.onCordoned() }

func whyNotCordon(kind wire.ActKind) func(*app) string {
	return func(a *app) string {
		agent, why := a.selectedAgent()
		switch {
		case why != "":
		case agent.Type != wire.Worker:
			why = string(agent.Name) + " is not a worker"
		case kind == wire.ActCordon && agent.Cordon != nil:
			why = string(agent.Name) + " is already cordoned"
		case kind == wire.ActUncordon && agent.Cordon == nil:
			why = string(agent.Name) + " is not cordoned"
		}
		return cmp.Or(a.session.whyNotAct(wire.Act{Kind: kind}), why)
	}
}

func cordon(kind wire.ActKind) func(*app) tea.Cmd {
	verb := "Cordon"
	if kind == wire.ActUncordon {
		verb = "Uncordon"
	}
	return func(a *app) tea.Cmd {
		s := a.session
		agent, _ := a.selectedAgent()
		act := wire.Act{Kind: kind, Agent: agent.Name}
		c := &confirmation{
			title: verb + " " + string(agent.Name) + "?", verb: string(kind), reason: reasonField(),
			blocked: func() string { return s.whyNotAct(act) },
			write:   func(d *document) { s.writeCordon(d, &agent, act) },
			confirm: func(_ *app, reason string) tea.Cmd {
				act.Reason = reason
				who := string(agent.Name) + text.Prefixed(" instance ", string(act.InstanceID))
				return s.send(act, who, string(kind)+"ed")
			},
		}
		if agent.Online && agent.InstanceID != "" {
			c.option = &option{hint{key: "i", does: "one instance/all"}, func() {
				if act.InstanceID == "" {
					act.InstanceID = agent.InstanceID
				} else {
					act.InstanceID = ""
				}
			}}
		}
		return a.ask(c)
	}
}

func (s *session) writeCordon(d *document, agent *model.Agent, act wire.Act) {
	if act.Kind == wire.ActCordon {
		d.text(theme.Plain, "It finishes what it has and gets nothing new, even after it reconnects.")
	} else {
		d.text(theme.Plain, "It may be given new work again.")
		d.fact("Cordoned", theme.Plain, "by "+s.actorWords(*agent.Cordon))
	}
	d.gap()
	reach := "every instance of " + string(agent.Name) + " (" + text.Count(agent.Replicas) + " connected)"
	if act.InstanceID != "" {
		reach = "only instance " + string(act.InstanceID)
	}
	d.fact("Applies to", theme.Bold, reach)
	var work []model.Delegation
	for _, replica := range s.fleet.Replicas(agent.Name) {
		if act.InstanceID == "" || replica.InstanceID == act.InstanceID {
			work = append(work, s.fleet.Work(replica.AgentKey)...)
		}
	}
	if len(work) > 0 {
		d.heading("Its work", "goes on")
		s.writeWork(d, work)
	}
}
