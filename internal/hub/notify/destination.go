package notify

import (
	"context"
	"time"

	"inflight/internal/config"
	"inflight/model"
	"inflight/model/wire"
)

// deliveryTimeout bounds one attempt, on real time.
const deliveryTimeout = 10 * time.Second

// destination is where a rule's messages go. Its errors are shown to observers, so they hold
// nothing of the address, of the command's arguments or of the answer.
type destination interface {
	deliver(ctx context.Context, m message) error
}

func destinationOf(rule config.NotifyRule, cfg config.Hub) destination {
	if rule.Command != "" {
		return command{rule.Command, rule.Args, environmentWithoutKeys(cfg)}
	}
	return webhook{rule.URL, rule.Format}
}

// SendTest delivers a made-up row as firing and then as resolved, both marked as a test, and does not retry.
func SendTest(ctx context.Context, cfg config.Hub, rule config.NotifyRule) error {
	now, ns := wire.At(time.Now()), rule.Namespace
	if ns == "" {
		ns = "example"
	}
	standing := model.Standing{Attention: "this is a test; nothing is wrong"}
	row := Row{Delegation: &model.Delegation{Standing: standing, Delegation: wire.Delegation{
		Ref: wire.Ref{Boot: "test", ID: "test", Admission: 1}, Namespace: ns,
		From: ns.Agent("test-primary"), To: ns.Agent("test-worker"), State: wire.StateRunning, Started: now,
	}}}
	if rule.On == config.OnAgents {
		row = Row{Agent: &model.Agent{
			Agent:     wire.Agent{AgentKey: wire.AgentKey{Name: "test-worker"}, Type: wire.Worker},
			Namespace: ns, State: model.AgentOffline, Standing: standing,
		}}
	}
	to, id := destinationOf(rule, cfg), newAlertID()
	for _, event := range []Event{Firing, Resolved} {
		n := Notification{Header: Header{Event: event, Rule: rule.Name, At: now}, ID: id, Test: true}
		if err := to.deliver(ctx, n.about(row)); err != nil {
			return err
		}
	}
	return nil
}
