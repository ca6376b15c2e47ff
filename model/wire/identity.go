package wire

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
)

type (
	// Namespace is a group of agents that can see and reach each other.
	Namespace string
	// AgentName is an agent's name without its namespace.
	AgentName string
	// AgentID is "namespace/name".
	AgentID string
	// InstanceID is what a process calls itself. It need not be unique.
	InstanceID string
	// Registration numbers one connection of an agent within a hub boot.
	Registration uint64
	// BootID is random for each start of a hub.
	BootID string
	// DelegationID is chosen by the initiator and reusable once it has ended.
	DelegationID string
	// Admission numbers the attempts that a hub admitted in a namespace.
	Admission uint64
	// RequestID names one permission request of a held delegation.
	RequestID string
	// ProfileName names a way to run an agent.
	ProfileName string
	// LocationName names a working directory on a worker.
	LocationName string
	// PluginName names a plugin on a worker.
	PluginName string
	// Fingerprint is equal for requests whose authored fields are equal.
	Fingerprint string
)

// ControlPlane is the "by" of an ending that the hub itself caused.
const ControlPlane AgentID = "control-plane"

// DefaultLocation is the worker's own working directory.
const DefaultLocation LocationName = "default"

// Agent returns the id of name in this namespace.
func (ns Namespace) Agent(name AgentName) AgentID { return AgentID(string(ns) + "/" + string(name)) }

// In returns the bare name. It takes the namespace because both parts may hold a slash.
func (id AgentID) In(ns Namespace) AgentName {
	if len(id) > len(ns) && id[len(ns)] == '/' && string(id[:len(ns)]) == string(ns) {
		return AgentName(id[len(ns)+1:])
	}
	return AgentName(id)
}

// AgentType is the role that a key grants.
type AgentType string

// The roles of v1.
const (
	Primary  AgentType = "primary"
	Worker   AgentType = "worker"
	Observer AgentType = "observer"
)

// UnmarshalText refuses a role that v1 does not have.
func (t *AgentType) UnmarshalText(text []byte) error {
	return parseEnum(t, text, "type", Primary, Worker, Observer)
}

func parseEnum[T ~string](into *T, text []byte, what string, known ...T) error {
	for _, value := range known {
		if string(value) == string(text) {
			*into = value
			return nil
		}
	}
	return fmt.Errorf("unknown %s %q, expected one of %v", what, Clip(string(text), 64), slices.Clone(known))
}

// Labels describe an agent, or select one.
type Labels map[string]string

// UnmarshalJSON refuses a null value, which would otherwise read as "".
func (l *Labels) UnmarshalJSON(data []byte) error {
	var values map[string]*string
	if err := json.Unmarshal(data, &values); err != nil || values == nil {
		return err
	}
	*l = make(Labels, len(values))
	for key, value := range values {
		if value == nil {
			return fmt.Errorf("label %q is null", Clip(key, 64))
		}
		(*l)[key] = *value
	}
	return nil
}

// Satisfy reports whether l has every label of selector.
func (l Labels) Satisfy(selector Labels) bool {
	for key, want := range selector {
		if got, ok := l[key]; !ok || got != want {
			return false
		}
	}
	return true
}

// String returns "k=v,k=v" in key order.
func (l Labels) String() string {
	pairs := make([]string, 0, len(l))
	for _, key := range slices.Sorted(maps.Keys(l)) {
		pairs = append(pairs, key+"="+l[key])
	}
	return strings.Join(pairs, ",")
}

// Target selects a worker. A valid one sets exactly one field.
type Target struct {
	Name   *AgentName `json:"name,omitzero"`
	Labels Labels     `json:"labels,omitzero"`
}

// ByName targets the agent with this name.
func ByName(name AgentName) Target { return Target{Name: &name} }

// String returns the name, or the labels as "k=v,k=v".
func (t Target) String() string {
	if t.Name != nil {
		return string(*t.Name)
	}
	return t.Labels.String()
}

// Ref names exactly one attempt within a namespace. Boot is the one that it was admitted under, and
// stays the same when the attempt outlives that run of the hub.
type Ref struct {
	Boot      BootID       `json:"boot,omitzero"`
	ID        DelegationID `json:"id"`
	Admission Admission    `json:"admission"`
}

// Label returns "id#admission". It is not String, which rows that embed a Ref would inherit.
func (r Ref) Label() string {
	return string(r.ID) + "#" + strconv.FormatUint(uint64(r.Admission), 10)
}

// Attempt names an attempt in a v1 frame, where the connection implies the boot.
type Attempt struct {
	DelegationID DelegationID `json:"delegation_id"`
	Admission    Admission    `json:"admission"`
}

// Ref returns the attempt's name on the hub that booted as boot.
func (a Attempt) Ref(boot BootID) Ref { return Ref{boot, a.DelegationID, a.Admission} }

// Attempt returns the name that v1 frames use.
func (r Ref) Attempt() Attempt { return Attempt{r.ID, r.Admission} }
