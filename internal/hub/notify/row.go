package notify

import (
	"cmp"
	"fmt"
	"regexp"
	"time"

	"inflight/internal/text"
	"inflight/model"
	"inflight/model/wire"
)

// Row is what a notification is about, as `inflight get -o json` prints it. One field is set.
type Row struct {
	Delegation *model.Delegation `json:"delegation,omitzero"`
	Agent      *model.Agent      `json:"agent,omitzero"`
}

// rowKey stays the same across a restart of the hub, so for an agent it leaves out the registration.
type rowKey struct {
	namespace  wire.Namespace
	delegation wire.Ref
	agent      wire.AgentName
}

func (r Row) key() rowKey {
	if d := r.Delegation; d != nil {
		return rowKey{namespace: d.Namespace, delegation: d.Ref}
	}
	return rowKey{namespace: r.Agent.Namespace, agent: r.Agent.Name}
}

// isOver reports whether the row is an ending that nothing can change.
func (r Row) isOver() bool {
	return r.Delegation != nil && !r.Delegation.State.Live() && r.Delegation.Cause == ""
}

// isUnreported reports whether the row's progress is unknown, because its worker's link is down.
func (r Row) isUnreported() bool {
	return r.Delegation != nil && r.Delegation.State.Live() && !r.Delegation.WorkerAwayUntil.IsZero()
}

func (r Row) subject() string {
	if d := r.Delegation; d != nil {
		return text.Line(d.Label() + text.Prefixed(" on ", string(d.To.In(d.Namespace))))
	}
	return text.Line(string(r.Agent.Name))
}

// reason says why the row needs attention, or else where it stands.
func (r Row) reason(now time.Time) string {
	if a := r.Agent; a != nil {
		return text.Line(cmp.Or(a.Attention, string(a.Cause), string(a.State)+text.Prefixed(": ", wire.Headline(a.Note))))
	}
	d := r.Delegation
	standing := string(d.State)
	if length, known := d.Duration(now); known && d.State.Live() {
		standing += ", " + text.Span(length) + " old"
	} else if known {
		standing += " after " + text.Span(length)
	}
	return text.Line(cmp.Or(d.Attention, string(d.Cause), standing+text.Prefixed(": ", d.Doing())))
}

// plainName is text that means only itself to a shell, a filter and a chat service.
var plainName = regexp.MustCompile(`^\w[\w.-]*$`)

// command shows the row. People paste it into a shell, so it holds no remote text that is not plain.
func (r Row) command() string {
	switch d := r.Delegation; {
	case d != nil && plainName.MatchString(string(d.ID)):
		return fmt.Sprintf("inflight describe '%s#%d'", d.ID, d.Admission)
	case d != nil:
		return fmt.Sprintf("inflight get delegations admission:%d", d.Admission)
	case plainName.MatchString(string(r.Agent.Name)):
		return "inflight get agents name:" + string(r.Agent.Name)
	}
	return "inflight get agents"
}

// metadata returns the row without its texts. It names what it keeps, so that a new field stays out.
func (r Row) metadata() Row {
	if d := r.Delegation; d != nil {
		return Row{Delegation: &model.Delegation{
			Delegation: wire.Delegation{
				Ref: d.Ref, Namespace: d.Namespace, From: d.From, To: d.To, State: d.State, Started: d.Started, Deadline: d.Deadline, Ended: d.Ended,
			},
			Standing: model.Standing{Cause: d.Cause},
		}}
	}
	a := r.Agent
	return Row{Agent: &model.Agent{
		Agent:     wire.Agent{AgentKey: a.AgentKey, Type: a.Type, Seat: a.Seat, Online: a.Online, Since: a.Since},
		Namespace: a.Namespace, State: a.State, Standing: model.Standing{Cause: a.Cause}, Replicas: a.Replicas,
	}}
}

// vanished is the last word on a row that the hub no longer has.
func (r Row) vanished() Row {
	r = r.metadata()
	if d := r.Delegation; d != nil {
		d.Cause = ""
		if d.State.Live() {
			d.State, d.Conclusion = wire.StateLost, "outcome unknown: the hub no longer knows it"
		}
		return r
	}
	r.Agent.Cause, r.Agent.State, r.Agent.Online, r.Agent.Replicas = "", model.AgentOffline, false, 0
	r.Agent.Note = "no longer in the hub's file"
	return r
}
