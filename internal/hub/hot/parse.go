// Package hot is a shortcut through JSON for the frames of a delegation's round trip, where
// reflection was a third of the hub's work.
//
// It decides nothing. [Parse] takes only frames that package wire would read to the same values,
// and leaves every other, errors included, to wire. The Append functions write the bytes that wire
// would. Tests hold both to that, with every field set and under fuzzing.
package hot

import "inflight/model/wire"

// Kind says what [Parse] found.
type Kind uint8

// The kinds of frame.
const (
	Other    Kind = iota // read it with wire
	Answer               // the plain OK to one of the hub's calls
	Delegate             // cp/delegate
	Result               // cp/delegate_result
)

// Call is a frame that [Parse] took. Its kind says which of the params is set.
type Call struct {
	ID       wire.CallID
	Delegate wire.Delegate
	Result   wire.Result
}

// Parse reads message, which must be valid UTF-8, into a zero Call. The Call keeps none of its bytes.
func Parse(message []byte, into *Call) Kind {
	s := scanner{rest: message}
	kind, method := Other, Other
	var seen fields
	for name := range s.members {
		switch string(name) {
		case "jsonrpc":
			s.once(&seen, 0).literal(`"2.0"`)
		case "id":
			into.ID = wire.CallID(s.once(&seen, 1).number())
		case "method":
			method = s.once(&seen, 2).method()
		case "result":
			s.once(&seen, 3).literal(`{"ok":true}`)
			kind = Answer
		case "params":
			kind = s.once(&seen, 3).params(method, into)
		default:
			s.fail()
		}
	}
	if s.skipSpace(); s.failed || len(s.rest) > 0 || !seen.has(0, 1, 3) || (kind == Answer) == seen.has(2) {
		return Other
	}
	return kind
}

func (s *scanner) method() Kind {
	switch wire.Method(s.word()) {
	case wire.MethodDelegate:
		return Delegate
	case wire.MethodResult:
		return Result
	}
	s.fail()
	return Other
}

func (s *scanner) params(method Kind, into *Call) Kind {
	switch method {
	case Delegate:
		s.delegate(&into.Delegate)
	case Result:
		s.result(&into.Result)
	default:
		s.fail()
	}
	return method
}

func (s *scanner) delegate(p *wire.Delegate) {
	var seen fields
	for name := range s.members {
		switch string(name) {
		case "delegation_id":
			p.DelegationID = wire.DelegationID(s.once(&seen, 0).text())
		case "target":
			s.once(&seen, 1).target(&p.Target)
		case "prompt":
			p.Prompt = s.once(&seen, 2).text()
		case "deadline":
			s.require(p.Deadline.UnmarshalJSON(s.once(&seen, 3).plain()) == nil)
		case "deadline_secs":
			p.DeadlineSecs = s.once(&seen, 4).number()
		default:
			s.fail()
		}
	}
	s.require(seen.has(0, 1, 2, 3))
}

func (s *scanner) target(t *wire.Target) {
	var seen fields
	for name := range s.members {
		switch string(name) {
		case "name":
			t.Name = new(wire.AgentName(s.once(&seen, 0).text()))
		case "labels":
			t.Labels = wire.Labels{}
			for key := range s.once(&seen, 1).members {
				_, repeated := t.Labels[string(key)]
				s.require(!repeated)
				t.Labels[string(key)] = s.text()
			}
		default:
			s.fail()
		}
	}
}

func (s *scanner) result(p *wire.Result) {
	var seen fields
	for name := range s.members {
		switch string(name) {
		case "delegation_id":
			p.DelegationID = wire.DelegationID(s.once(&seen, 0).text())
		case "admission":
			p.Admission = wire.Admission(s.once(&seen, 1).number())
		case "status":
			s.require(p.Status.UnmarshalText(s.once(&seen, 2).word()) == nil)
		case "result":
			p.Result = new(s.once(&seen, 3).text())
		case "error":
			p.Error = new(s.once(&seen, 4).text())
		default:
			s.fail()
		}
	}
	s.require(seen.has(0, 1, 2))
}
