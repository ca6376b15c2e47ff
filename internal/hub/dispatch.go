package hub

import (
	_ "embed"
	"slices"

	"inflight/internal/transport/peerwire"
	"inflight/model/wire"
)

//go:embed openrpc.json
var document string

// Document returns the OpenRPC document that rpc.discover answers with.
func Document() []byte { return []byte(document) }

// handler serves one request. It queues its own reply, or returns the refusal.
type handler func(c *conn, id wire.CallID, params wire.Raw) *wire.Error

// The agent types that may call a method.
var (
	primaries = []wire.AgentType{wire.Primary}
	workers   = []wire.AgentType{wire.Worker}
	observers = []wire.AgentType{wire.Observer}
	runtimes  = []wire.AgentType{wire.Primary, wire.Worker}
	readers   = []wire.AgentType{wire.Primary, wire.Observer}
	anyone    = []wire.AgentType{wire.Primary, wire.Worker, wire.Observer}
)

type method struct {
	callers []wire.AgentType
	serve   handler
}

// methods is everything that a registered peer may call.
var methods = map[wire.Method]method{
	wire.MethodHeartbeat:      {anyone, withParams((*conn).heartbeat)},
	wire.MethodListAgents:     {anyone, (*conn).listAgents},
	wire.MethodDelegate:       {runtimes, (*conn).delegate},
	wire.MethodResult:         {runtimes, withParams((*conn).result)},
	wire.MethodCancel:         {runtimes, withParams((*conn).cancel)},
	peerwire.MethodReattach:   {runtimes, withParams((*conn).reattach)},
	peerwire.MethodLeave:      {runtimes, (*conn).leave},
	wire.MethodDiscover:       {anyone, (*conn).discover},
	wire.MethodWhoami:         {anyone, (*conn).whoami},
	wire.MethodWatch:          {observers, (*conn).startWatch},
	wire.MethodDescribe:       {readers, withParams((*conn).describe)},
	wire.MethodHistory:        {readers, withParams((*conn).history)},
	wire.MethodReadiness:      {workers, withParams((*conn).readiness)},
	wire.MethodProgress:       {workers, withParams((*conn).progress)},
	peerwire.MethodTranscribe: {workers, (*conn).transcribe},
	peerwire.MethodTranscript: {primaries, withParams((*conn).transcript)},
	wire.MethodAct:            {primaries, withParams((*conn).act)},
	peerwire.MethodSend:       {primaries, withParams((*conn).sendMessage)},
	wire.MethodRecall:         {primaries, withParams((*conn).recall)},
}

func withParams[P any](serve func(*conn, wire.CallID, *P) *wire.Error) handler {
	return func(c *conn, id wire.CallID, raw wire.Raw) *wire.Error {
		var params P
		if refusal := decode(raw, &params); refusal != nil {
			return refusal
		}
		return serve(c, id, &params)
	}
}

func decode[P any](raw wire.Raw, into *P) *wire.Error {
	if raw == nil {
		return invalid("params are required")
	}
	if err := wire.Unmarshal(raw, into); err != nil {
		return invalid("invalid params: %s", clip(err.Error(), maxNameBytes))
	}
	return nil
}

func invalid(format string, args ...any) *wire.Error {
	return wire.Errorf(wire.CodeInvalidParams, format, args...)
}

func denied(format string, args ...any) *wire.Error {
	return wire.Errorf(wire.CodePolicyDenied, format, args...)
}

func (c *conn) dispatch(message []byte) {
	frame, err := wire.ParseFrame(message)
	if err != nil {
		c.refuse(0, malformed(err))
		return
	}
	if frame.Method == nil {
		c.answered(&frame)
		return
	}
	id, refusal := checkEnvelope(&frame)
	if refusal == nil {
		refusal = c.call(id, *frame.Method, frame.Params)
	}
	if refusal != nil {
		c.refuse(id, refusal)
	}
}

func (c *conn) call(id wire.CallID, name wire.Method, params wire.Raw) *wire.Error {
	m, known := methods[name]
	switch {
	case !known:
		return wire.Errorf(wire.CodeMethodNotFound, "no such method: %s", clip(name, maxNameBytes))
	case !slices.Contains(m.callers, c.role):
		return denied("%s has the type %s, which may not call %s", c.id, c.role, name)
	}
	return m.serve(c, id, params)
}

func malformed(err error) *wire.Error {
	return invalid("the message is not one JSON-RPC object with an unsigned integer id: %s", clip(err.Error(), maxNameBytes))
}

func checkEnvelope(frame *wire.Frame) (wire.CallID, *wire.Error) {
	switch {
	case frame.ID == nil:
		return 0, wire.Errorf(wire.CodeInvalidRequest, "a request needs an id; the hub takes no notifications")
	case frame.Version != wire.Version:
		return *frame.ID, wire.Errorf(wire.CodeInvalidRequest, `"jsonrpc" must be %q`, wire.Version)
	}
	return *frame.ID, nil
}

func (c *conn) discover(id wire.CallID, _ wire.Raw) *wire.Error {
	return replyAtOnce(c, id, wire.Raw(document))
}

func (c *conn) whoami(id wire.CallID, _ wire.Raw) *wire.Error {
	return c.locked(func() *wire.Error {
		return replyAtOnce(c, id, wire.Identity{
			Boot: c.hub.boot, Namespace: c.ns.name, Name: c.row.Name, Type: c.role, Operator: c.isOperatorLocked(),
			MaxDeadlineSecs: uint64(c.hub.config().MaxDeadlineSecs), TakesBudgets: true,
		})
	})
}
