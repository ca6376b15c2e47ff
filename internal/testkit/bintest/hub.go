package bintest

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pelletier/go-toml/v2"

	"inflight/internal/testkit"
	"inflight/model/wire"
)

// Namespace is where identities live unless they name another.
const Namespace wire.Namespace = "test"

// Identity is one [[agents]] block. Names are unique in a fleet.
type Identity struct {
	Name      wire.AgentName `toml:"name"`
	Type      wire.AgentType `toml:"type"`
	Namespace wire.Namespace `toml:"namespace"` // empty means [Namespace]
	Key       string         `toml:"key"`       // empty means a random one
	Operator  bool           `toml:"operator,omitempty"`
	Cap       int            `toml:"max_delegated_sessions_cap,omitempty"`
}

// HubOptions describe a hub's process and file.
type HubOptions struct {
	Command    []string // nil means the hub of the fleet's build
	Identities []Identity
	TOML       string // more of the file: top-level keys, then tables
}

// Hub is a running hub. It keeps its address across restarts.
type Hub struct {
	*Process
	Address    string
	ConfigPath string
	identities map[wire.AgentName]Identity
}

// StartHub writes a hub's file, starts it and waits until it answers.
func (f *Fleet) StartHub(options HubOptions) *Hub {
	f.t.Helper()
	h := &Hub{Address: f.ReserveAddress(), identities: map[wire.AgentName]Identity{}}
	var file struct {
		Agents []Identity `toml:"agents,omitempty"`
	}
	for _, identity := range options.Identities {
		identity.Namespace = cmp.Or(identity.Namespace, Namespace)
		identity.Key = cmp.Or(identity.Key, rand.Text())
		h.identities[identity.Name] = identity
		file.Agents = append(file.Agents, identity)
	}
	h.ConfigPath = f.Write(f.unique("hub")+".toml", fmt.Sprintf("listen = %q\n%s\n%s", h.Address, options.TOML, f.encode(file)))
	command := options.Command
	if command == nil {
		command = []string{f.program(), "hub"}
	}
	argv := append(slices.Clip(command), "-c", h.ConfigPath)
	h.Process = f.start("hub", argv, func() bool { return Healthy(h.Address) })
	return h
}

// URL is where clients connect.
func (h *Hub) URL() string { return "ws://" + h.Address + "/cp" }

// Identity returns a configured identity, with its key and namespace filled in.
func (h *Hub) Identity(name wire.AgentName) Identity {
	identity, ok := h.identities[name]
	if !ok {
		h.fleet.t.Helper()
		h.fleet.t.Fatalf("the hub has no identity %q", name)
	}
	return identity
}

// Identities returns the hub's, with their keys, for another hub that shares its database.
func (h *Hub) Identities() []Identity {
	return slices.SortedFunc(maps.Values(h.identities), func(a, b Identity) int { return cmp.Compare(a.Name, b.Name) })
}

// ObserverFlags are the flags with which the dashboard or a read command connects as name.
func (h *Hub) ObserverFlags(name wire.AgentName) []string {
	identity := h.Identity(name)
	keyFile := h.fleet.Write(h.fleet.unique("key"), identity.Key+"\n")
	return []string{"--url", h.URL(), "--namespace", string(identity.Namespace), "--name", string(name), "--key-file", keyFile}
}

var prober = http.Client{Timeout: 5 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}

// Healthy reports whether a hub answers at address.
func Healthy(address string) bool {
	status, _ := Get("http://" + address + "/health")
	return status == http.StatusOK
}

// Get returns the status and the body of a page, or 0 and the error.
func Get(url string) (status int, body string) {
	response, err := prober.Get(url)
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	content, _ := io.ReadAll(response.Body) // a body that is cut off fails the caller's check
	return response.StatusCode, string(content)
}

// Ready reports whether the hub takes work, which a standby does not.
func (h *Hub) Ready() bool {
	status, _ := Get("http://" + h.Address + "/ready")
	return status == http.StatusOK
}

// AwaitActive returns the index of the first of some hubs that is found to be ready.
func AwaitActive(t testing.TB, hubs ...*Hub) (index int) {
	t.Helper()
	testkit.Eventually(t, "a hub is active", func() bool {
		index = slices.IndexFunc(hubs, (*Hub).Ready)
		return index >= 0
	})
	return index
}

func (f *Fleet) encode(file any) string {
	f.t.Helper()
	var out strings.Builder
	testkit.Must(f.t, toml.NewEncoder(&out).Encode(file))
	return out.String()
}
