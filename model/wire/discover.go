package wire

// The additions that any peer may call.
const (
	MethodDiscover Method = "rpc.discover" // Empty → the OpenRPC document
	MethodWhoami   Method = "x/whoami"     // Empty → Identity
)

// Offer is the part of an OpenRPC document that a client acts on. The zero Offer is a stock peer's.
type Offer struct {
	Methods []OfferedMethod `json:"methods"`
}

// OfferedMethod is a hub method or a socket op.
type OfferedMethod struct {
	Name Method `json:"name"`
}

// Has reports whether the peer serves method.
func (o Offer) Has(method Method) bool {
	for _, m := range o.Methods {
		if m.Name == method {
			return true
		}
	}
	return false
}

// Identity is what the hub takes a connection to be.
type Identity struct {
	Boot      BootID    `json:"boot,omitzero"` // unknown on a stock hub
	Namespace Namespace `json:"namespace"`
	Name      AgentName `json:"name"`
	Type      AgentType `json:"type"`
	Operator  bool      `json:"operator,omitzero"`

	MaxDeadlineSecs uint64 `json:"max_deadline_secs,omitzero"` // 0: the hub does not say
	TakesBudgets    bool   `json:"takes_budgets,omitzero"`     // the hub passes a request's Budget on; an older one would drop it
}
