package hot

import (
	"strconv"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"inflight/model/wire"
)

// AppendOK appends the answer of a call that returns nothing.
func AppendOK(out []byte, id wire.CallID) []byte {
	return append(appendHead(out, id), `,"result":{"ok":true}}`...)
}

// AppendAdmitted appends the answer to cp/delegate.
func AppendAdmitted(out []byte, id wire.CallID, p *wire.Admitted) []byte {
	out = appendAttempt(append(appendHead(out, id), `,"result":`...), p.Attempt)
	return append(appendText(out, `,"assigned_to":`, p.AssignedTo), "}}"...)
}

// AppendAssignment appends the cp/delegate that a worker gets.
func AppendAssignment(out []byte, id wire.CallID, p *wire.Assignment) []byte {
	out = appendAttempt(append(appendHead(out, id), `,"method":"`+wire.MethodDelegate+`","params":`...), p.Attempt)
	out = appendText(out, `,"prompt":`, p.Prompt)
	deadline, _ := p.Deadline.MarshalJSON() // it has no way to fail
	out = append(append(out, `,"deadline":`...), deadline...)
	out = append(appendText(out, `,"from":`, p.From), `,"chain":[`...)
	separator := ""
	for _, agent := range p.Chain {
		out, separator = appendText(out, separator, agent), ","
	}
	out = appendIfSet(append(out, ']'), `,"profile":`, p.Profile)
	if out = appendIfSet(out, `,"location":`, p.Location); p.MayInitiate {
		out = append(out, `,"may_initiate":true`...)
	}
	return append(out, "}}"...)
}

// AppendResult appends the cp/delegate_result that an initiator gets.
func AppendResult(out []byte, id wire.CallID, p *wire.Result) []byte {
	out = appendAttempt(append(appendHead(out, id), `,"method":"`+wire.MethodResult+`","params":`...), p.Attempt)
	out = appendText(out, `,"status":`, p.Status)
	if p.Result != nil {
		out = appendText(out, `,"result":`, *p.Result)
	}
	if p.Error != nil {
		out = appendText(out, `,"error":`, *p.Error)
	}
	return append(appendIfSet(out, `,"error_kind":`, p.ErrorKind), "}}"...)
}

func appendHead(out []byte, id wire.CallID) []byte {
	return strconv.AppendUint(append(out, `{"jsonrpc":"2.0","id":`...), uint64(id), 10)
}

// appendAttempt opens an object.
func appendAttempt(out []byte, a wire.Attempt) []byte {
	out = appendText(out, `{"delegation_id":`, a.DelegationID)
	return strconv.AppendUint(append(out, `,"admission":`...), uint64(a.Admission), 10)
}

func appendIfSet[T ~string](out []byte, prefix string, text T) []byte {
	if text == "" {
		return out
	}
	return appendText(out, prefix, text)
}

func appendText[T ~string](out []byte, prefix string, text T) []byte {
	out = append(out, prefix...)
	if ordinary(string(text)) == len(text) && utf8.ValidString(string(text)) {
		return append(append(append(out, '"'), text...), '"')
	}
	out, _ = jsontext.AppendQuote(out, text) // it mends invalid UTF-8
	return out
}
