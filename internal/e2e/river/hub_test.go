package river

import (
	"crypto/rand"
	"fmt"
	"strconv"
	"testing"

	"inflight/internal/secret"
	"inflight/internal/testkit"
	"inflight/internal/testkit/bintest"
	"inflight/internal/transport/hubclient"
	"inflight/model/wire"
)

const (
	workers   = 8
	primaries = 8 // the senders share them
)

// startHub sends detached work, which like River's belongs to nobody and waits in a queue.
func startHub(b *testing.B, url string, on events) queue {
	var identities []bintest.Identity
	for i := range workers + primaries {
		identities = append(identities, bintest.Identity{Name: wire.AgentName(fmt.Sprint("agent-", i)), Type: wire.Primary, Cap: slots})
		if i < workers {
			identities[i].Type = wire.Worker
		}
	}
	hub := bintest.New(b).StartHub(bintest.HubOptions{
		Identities: identities, TOML: fmt.Sprintf("max_queued_delegations = %d\n[history]\nurl = %q", jobs, url),
	})
	bintest.AwaitActive(b, hub)
	pool := wire.Labels{"pool": "bench"}
	var sessions []*hubclient.Session
	for _, identity := range identities {
		session, err := hubclient.Dial(b.Context(), hubclient.Options{
			Endpoint: hubclient.Endpoint{URL: hub.URL(), Key: secret.Key(hub.Identity(identity.Name).Key)},
			Owner:    hubclient.NewOwner(func() (serving, awaiting []wire.Ref) { return nil, nil }),
			Register: wire.Register{
				Namespace: bintest.Namespace, Name: identity.Name, Type: identity.Type, InstanceID: "bench", Labels: pool, MaxSessions: new(uint32(slots / workers)),
				Features: []wire.Feature{wire.FeatureReattach},
			},
		})
		testkit.Must(b, err)
		go func() {
			_ = session.Serve(b.Context(), func(frame wire.Frame) { handle(b, session, frame, on) }) // it says only that the round is over
		}()
		sessions = append(sessions, session)
	}
	return queue{
		send: func(sender, job int) error {
			_, err := hubclient.Call[wire.Admitted](b.Context(), sessions[workers+sender%primaries], wire.MethodDelegate, wire.Delegate{
				DelegationID: wire.DelegationID("job-" + strconv.Itoa(job)), Key: wire.SpawnKey(rand.Text()),
				Request:    wire.Request{Target: wire.Target{Labels: pool}, Prompt: prompt, DeadlineSecs: 600},
				Scheduling: wire.Scheduling{Detached: true},
			})
			return err
		},
		stop: func() {
			for _, session := range sessions {
				session.Close()
			}
			hub.Kill()
		},
	}
}

// handle finishes an assignment at once. The hub answers a result when it has committed it.
func handle(b *testing.B, session *hubclient.Session, frame wire.Frame, on events) {
	session.Reply(frame, nil)
	var assigned wire.Assignment
	if *frame.Method != wire.MethodDelegate || wire.Unmarshal(frame.Params, &assigned) != nil {
		return
	}
	on.started()
	result := wire.Result{Attempt: assigned.Attempt, Outcome: wire.Outcome{Status: wire.Completed, Result: new("done")}}
	err := hubclient.Send(b.Context(), session, wire.MethodResult, result, func(_ wire.OK, err error) {
		if err != nil {
			b.Error(err)
		}
		on.finished()
	})
	if err != nil {
		b.Error(err)
	}
}
