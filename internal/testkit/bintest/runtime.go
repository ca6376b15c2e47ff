package bintest

import (
	"bufio"
	"cmp"
	"net"
	"time"

	"inflight/model/wire"
)

// RuntimeOptions describe a worker's or a primary's file. The hub's identity gives the role.
type RuntimeOptions struct {
	Name   wire.AgentName
	Labels wire.Labels
	Slots  int      // 0 means the default
	Agent  []string // the ACP agent's command and arguments
	URL    string   // empty means the hub's own
	TOML   string   // more of the file: keys of [agent], then tables
}

// Runtime is a running worker or primary.
type Runtime struct {
	*Process
	Socket     string
	ConfigPath string
}

type runtimeFile struct {
	ControlPlane struct {
		URL       string         `toml:"url"`
		Key       string         `toml:"auth_key"`
		Namespace wire.Namespace `toml:"namespace"`
		Name      wire.AgentName `toml:"name"`
		Type      wire.AgentType `toml:"type"`
		Slots     int            `toml:"max_delegated_sessions,omitempty"`
		Labels    wire.Labels    `toml:"labels,inline,omitempty"`
	} `toml:"control_plane"`
	Socket struct {
		Path string `toml:"path"`
	} `toml:"socket"`
	Agent struct { // last, so that RuntimeOptions.TOML continues it
		Command string   `toml:"command,omitempty"`
		Args    []string `toml:"args,omitempty"`
	} `toml:"agent"`
}

// StartRuntime writes a runtime's file, starts it and waits until the hub has registered it.
func (f *Fleet) StartRuntime(hub *Hub, options RuntimeOptions) *Runtime {
	f.t.Helper()
	identity, stem := hub.Identity(options.Name), f.unique("run")
	r := &Runtime{Socket: f.Path(stem + ".sock")}
	var file runtimeFile
	link := &file.ControlPlane
	link.URL, link.Key = cmp.Or(options.URL, hub.URL()), identity.Key
	link.Namespace, link.Name, link.Type = identity.Namespace, identity.Name, identity.Type
	link.Slots, link.Labels = options.Slots, options.Labels
	file.Socket.Path = r.Socket
	if len(options.Agent) > 0 {
		file.Agent.Command, file.Agent.Args = options.Agent[0], options.Agent[1:]
	}
	r.ConfigPath = f.Write(stem+".toml", f.encode(file)+options.TOML+"\n")
	r.Process = f.start(string(options.Name), []string{f.program(), "run", "-c", r.ConfigPath}, r.Connected)
	return r
}

// Connected reports whether the runtime says that it is registered with its hub.
func (r *Runtime) Connected() bool {
	reply, _ := r.Ask(wire.InfoOp{})
	info, ok := reply.(wire.InfoReply)
	return ok && info.Connected
}

// Ask sends one request on a new connection to the socket. A refusal is a reply, not an error.
// Any goroutine may call it.
func (r *Runtime) Ask(request wire.SocketRequest) (wire.SocketReply, error) {
	line, err := wire.EncodeSocketRequest(request)
	if err != nil {
		return nil, err
	}
	conn, err := net.Dial("unix", r.Socket)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(Watchdog))
	if _, err := conn.Write(append(line, '\n')); err != nil {
		return nil, err
	}
	if line, err = bufio.NewReader(conn).ReadBytes('\n'); err != nil {
		return nil, err
	}
	return wire.ParseSocketReply(line)
}
