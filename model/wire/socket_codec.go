package wire

import (
	"fmt"
	"reflect"

	"github.com/go-json-experiment/json/jsontext"
)

var requestTypes = []SocketRequest{
	SpawnOp{}, AwaitOp{}, CheckOp{}, CancelOp{}, ListAgentsOp{}, DiscoverOp{}, InfoOp{},
	ActOp{}, RecallOp{}, PluginAddOp{}, PluginRemoveOp{}, PluginReloadOp{}, TranscriptOp{}, SendOp{},
}

var replyTypes = []SocketReply{
	SpawnedReply{}, PendingReply{}, RunningReply{}, TerminalReply{}, CancelledReply{}, AgentsReply{},
	ErrorReply{}, DocumentReply{}, InfoReply{}, ActedReply{}, WholeReply{}, RevisionReply{}, TranscriptReply{}, SentReply{},
}

// EncodeSocketRequest returns a request's line, "op" first, without the newline.
func EncodeSocketRequest(request SocketRequest) ([]byte, error) {
	return encodeTagged("op", request.Op(), request)
}

// EncodeSocketReply returns a reply's line, "kind" first, without the newline.
func EncodeSocketReply(reply SocketReply) ([]byte, error) {
	return encodeTagged("kind", reply.Kind(), reply)
}

// ParseSocketRequest reads a line to a runtime.
func ParseSocketRequest(line []byte) (SocketRequest, error) {
	request, err := parseTagged(line, "op", requestTypes, SocketRequest.Op)
	if spawn, ok := request.(SpawnOp); ok && spawn.DeadlineSecs == 0 {
		// The field is optional in a Request but required here; 0 is left to the range check.
		var present struct {
			DeadlineSecs uint64 `json:"deadline_secs"`
		}
		if err := Unmarshal(line, &present); err != nil {
			return nil, err
		}
	}
	return request, err
}

// ParseSocketReply reads a line from a runtime.
func ParseSocketReply(line []byte) (SocketReply, error) {
	return parseTagged(line, "kind", replyTypes, SocketReply.Kind)
}

func encodeTagged[T any, N ~string](tag string, name N, value T) ([]byte, error) {
	body, err := Marshal(value)
	if err != nil {
		return nil, err
	}
	line := fmt.Appendf(make([]byte, 0, len(body)+32), `{"%s":"%s"`, tag, name)
	if len(body) > len("{}") {
		line = append(line, ',')
	}
	return append(line, body[1:]...), nil
}

func parseTagged[T any, N ~string](line []byte, tag string, types []T, nameOf func(T) N) (parsed T, err error) {
	var name *N
	err = members(line, func(member []byte, d *jsontext.Decoder) error {
		if string(member) != tag {
			return d.SkipValue()
		}
		token, err := d.ReadToken()
		if err != nil || token.Kind() != '"' {
			return fmt.Errorf("field `%s` is not a string", tag)
		}
		name = new(N(token.String()))
		return nil
	})
	if err != nil {
		return parsed, err
	}
	if name == nil {
		return parsed, fmt.Errorf("missing field `%s`", tag)
	}
	for _, zero := range types {
		if nameOf(zero) != *name {
			continue
		}
		value := reflect.New(reflect.TypeOf(zero)).Elem()
		if err := unmarshalStruct(line, value); err != nil {
			return parsed, err
		}
		parsed, _ = reflect.TypeAssert[T](value)
		return parsed, nil
	}
	return parsed, fmt.Errorf("unknown %s %q", tag, Clip(string(*name), 64))
}

// Op implements [SocketRequest].
func (SpawnOp) Op() Method { return OpSpawn }

// Op implements [SocketRequest].
func (AwaitOp) Op() Method { return OpAwait }

// Op implements [SocketRequest].
func (CheckOp) Op() Method { return OpCheck }

// Op implements [SocketRequest].
func (CancelOp) Op() Method { return OpCancel }

// Op implements [SocketRequest].
func (ListAgentsOp) Op() Method { return OpListAgents }

// Op implements [SocketRequest].
func (DiscoverOp) Op() Method { return OpDiscover }

// Op implements [SocketRequest].
func (InfoOp) Op() Method { return OpInfo }

// Op implements [SocketRequest].
func (ActOp) Op() Method { return OpAct }

// Op implements [SocketRequest].
func (RecallOp) Op() Method { return OpRecall }

// Op implements [SocketRequest].
func (PluginAddOp) Op() Method { return OpPluginAdd }

// Op implements [SocketRequest].
func (PluginRemoveOp) Op() Method { return OpPluginRemove }

// Op implements [SocketRequest].
func (PluginReloadOp) Op() Method { return OpPluginReload }

// Kind implements [SocketReply].
func (SpawnedReply) Kind() ReplyKind { return "spawned" }

// Kind implements [SocketReply].
func (PendingReply) Kind() ReplyKind { return "pending" }

// Kind implements [SocketReply].
func (RunningReply) Kind() ReplyKind { return "running" }

// Kind implements [SocketReply].
func (TerminalReply) Kind() ReplyKind { return "terminal" }

// Kind implements [SocketReply].
func (CancelledReply) Kind() ReplyKind { return "cancelled" }

// Kind implements [SocketReply].
func (AgentsReply) Kind() ReplyKind { return "agents" }

// Kind implements [SocketReply].
func (ErrorReply) Kind() ReplyKind { return "error" }

// Kind implements [SocketReply].
func (DocumentReply) Kind() ReplyKind { return "document" }

// Kind implements [SocketReply].
func (InfoReply) Kind() ReplyKind { return "info" }

// Kind implements [SocketReply].
func (ActedReply) Kind() ReplyKind { return "acted" }

// Kind implements [SocketReply].
func (WholeReply) Kind() ReplyKind { return "whole" }

// Kind implements [SocketReply].
func (RevisionReply) Kind() ReplyKind { return "revision" }

// Op implements [SocketRequest].
func (TranscriptOp) Op() Method { return OpTranscript }

// Kind implements [SocketReply].
func (TranscriptReply) Kind() ReplyKind { return "transcript" }

// Op implements [SocketRequest].
func (SendOp) Op() Method { return OpSend }

// Kind implements [SocketReply].
func (SentReply) Kind() ReplyKind { return "sent" }
