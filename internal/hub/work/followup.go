package work

import (
	"cmp"

	"inflight/internal/rules/talk"
	"inflight/model/wire"
)

// Followed is the attempt that a follow-up names, as the host found it.
type Followed struct {
	Stored   *Record // nil unless only the store has it
	Operator bool    // the initiator may act on the work of others
}

// inherit gives a follow-up the session of the attempt that it follows, or refuses it with the reason.
func (m *Machine) inherit(e *entry, s *Spawn) *Refusal {
	if s.Follows == (wire.Ref{}) {
		return nil
	}
	earlier := s.Followed.Stored
	if found := m.find(s.Follows); found != nil {
		earlier = found.Record
	}
	label := s.Follows.Label()
	switch {
	case earlier == nil:
		return refuse(Invalid, wire.CodeNotFound, "%s is not known to this hub, so it cannot be followed up", label)
	case earlier.From != e.From && !s.Followed.Operator:
		return &Refusal{Policy, LacksGrant(e.From, "follow up another initiator's delegation")}
	case earlier.From != e.From && (m.rules.MetadataOnly || earlier.Withheld):
		return denied("%s is metadata_only, so only the initiator may follow %s up: its session holds its prompt and result", m.Namespace, label)
	case earlier.State.Live():
		return invalid("%s has not ended; send it a message", label)
	case !earlier.Resumable:
		return denied("%s cannot be followed up: %s; retry it, which starts a new session", label, talk.WhyNotResumable(&earlier.Delegation))
	case s.Target.Name == nil || *s.Target.Name != talk.WorkerOf(&earlier.Delegation) || s.Placement != earlier.Placement:
		return invalid("a follow-up of %s must have the same worker, profile and location, where its session is", label)
	}
	first := cmp.Or(earlier.Custody.SessionBegun, earlier.Admission)
	if rivals := m.liveWhere(func(other *entry) bool { return other.Custody.SessionBegun == first }); len(rivals) > 0 {
		return refuse(Duplicate, wire.CodeDuplicate, "%s is already continuing the session of %s; send the message to it", rivals[0].Label(), label)
	}
	e.Follows, e.Resumable = earlier.Ref, true
	e.Custody.Session, e.Custody.SessionBegun = earlier.Custody.Session, first
	e.Custody.SessionInstance = cmp.Or(earlier.ToInstance, earlier.Custody.SessionInstance)
	return nil
}

// canContinue reports whether a worker may take an entry, as far as talk goes. Replicas of one name
// may be on other machines, so a follow-up waits for the process that had its session, while that lives.
func (m *Machine) canContinue(e *entry, w *Peer) bool {
	if e.Follows == (wire.Ref{}) {
		return true
	}
	if !w.has(wire.FeatureTalk) {
		return false
	}
	for other := range m.peers {
		if other.id == w.id && other.instance == e.Custody.SessionInstance && w.instance != other.instance {
			return false
		}
	}
	return true
}
