package stocktest

import (
	"errors"
	"strings"
	"sync"

	"github.com/gorilla/websocket"

	"inflight/model/wire"
)

// relay is one client's connection. The hub's lock guards role and silent.
type relay struct {
	hub              *Hub
	client, upstream *websocket.Conn
	stock            bool
	role             wire.AgentType
	silent           bool
	writing          sync.Mutex
}

func (r *relay) close() {
	r.client.Close()
	r.upstream.Close()
}

func (r *relay) send(kind int, data []byte) {
	r.writing.Lock()
	defer r.writing.Unlock()
	_ = r.client.WriteMessage(kind, data) // the reader sees a broken connection too
}

func (r *relay) toHub() {
	defer r.close()
	for {
		kind, data, err := r.client.ReadMessage()
		if err != nil {
			return
		}
		data = r.inbound(data)
		if data != nil && r.upstream.WriteMessage(kind, data) != nil {
			return
		}
	}
}

// inbound returns what the hub should see of a client's frame; nil when it has been answered here.
func (r *relay) inbound(data []byte) []byte {
	frame, err := wire.ParseFrame(data)
	if err != nil || frame.Method == nil || frame.ID == nil {
		return data
	}
	switch method := *frame.Method; {
	case method == wire.MethodRegister:
		return rewritten(data, frame, func(p *wire.Register) {
			r.hub.edit(func() { r.role = p.Type })
			if r.stock {
				p.Features = nil
			}
		})
	case !r.stock:
	case method == wire.MethodDelegate:
		return rewritten(data, frame, func(p *wire.Delegate) { p.Placement, p.DeadlineSecs, p.RetryOf = wire.Placement{}, 0, wire.Ref{} })
	case method == wire.MethodResult:
		return rewritten(data, frame, func(p *wire.Result) { p.ErrorKind = "" })
	case !strings.HasPrefix(string(method), "cp/"):
		refusal, _ := wire.EncodeError(*frame.ID, wire.Errorf(wire.CodeMethodNotFound, "no such method: %s", method))
		r.send(websocket.TextMessage, refusal)
		return nil
	}
	return data
}

func rewritten[P any](data []byte, frame wire.Frame, edit func(*P)) []byte {
	var params P
	if wire.Unmarshal(frame.Params, &params) != nil {
		return data // for the hub to refuse
	}
	edit(&params)
	data, _ = wire.EncodeRequest(*frame.ID, *frame.Method, params) // it was JSON a moment ago
	return data
}

func (r *relay) toClient() {
	defer r.close()
	for {
		kind, data, err := r.upstream.ReadMessage()
		if closed, ok := errors.AsType[*websocket.CloseError](err); ok && closed.Code != websocket.CloseAbnormalClosure {
			r.send(websocket.CloseMessage, websocket.FormatCloseMessage(closed.Code, closed.Text))
		}
		if err != nil {
			return
		}
		if !r.withheld(data) {
			r.send(kind, data)
		}
	}
}

func (r *relay) withheld(data []byte) (withhold bool) {
	var lose func(wire.Event) bool
	r.hub.edit(func() { withhold, lose = r.silent, r.hub.lose })
	if withhold || lose == nil {
		return withhold
	}
	var event wire.Event
	frame, err := wire.ParseFrame(data)
	return err == nil && frame.Method != nil && *frame.Method == wire.MethodEvent && wire.Unmarshal(frame.Params, &event) == nil && lose(event)
}
