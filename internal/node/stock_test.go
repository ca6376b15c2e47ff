package node

import (
	"bytes"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/gorilla/websocket"

	"inflight/internal/config"
	"inflight/internal/testkit"
	"inflight/internal/testkit/hubtest"
	"inflight/model/wire"
)

var additions = regexp.MustCompile(`"x/|"(deadline_secs|retry_of|profile|location|error_kind)":`)

// asStock returns the URL of a relay through which hub knows neither discovery nor features, as a
// stock hub does not. It fails the test if a runtime sends any other addition.
func asStock(t *testing.T, hub *hubtest.Hub) string {
	disguise := strings.NewReplacer(`"rpc.discover"`, `"rpc.unknown"`, `"features":`, `"unknown":`)
	relay := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		far, response, err := websocket.DefaultDialer.Dial(hub.URL(), http.Header{"Authorization": r.Header["Authorization"]})
		if err != nil {
			return
		}
		defer response.Body.Close()
		near, err := new(websocket.Upgrader).Upgrade(w, r, nil)
		if err != nil {
			_ = far.Close()
			return
		}
		var back sync.WaitGroup
		defer back.Wait()
		back.Go(func() { pump(far, near, bytes.Clone) })
		pump(near, far, func(frame []byte) []byte {
			if additions.Match(frame) {
				t.Errorf("a stock hub was sent %s", frame)
			}
			return []byte(disguise.Replace(string(frame)))
		})
	}))
	t.Cleanup(relay.Close)
	return relay.URL
}

func pump(from, to *websocket.Conn, edit func([]byte) []byte) {
	defer to.Close()
	for {
		kind, frame, err := from.ReadMessage()
		if err != nil || to.WriteMessage(kind, edit(frame)) != nil {
			return
		}
	}
}

func TestAFleetOnAStockHub(t *testing.T) {
	hub := startHub(t, hubtest.Policy(config.Policy{MaxDepth: 2, AllowWorkerInitiation: true}))
	serving, initiating := settingsOf(t, hub, "heron"), settingsOf(t, hub, "oncall")
	serving.ControlPlane.URL = asStock(t, hub)
	initiating.ControlPlane.URL = serving.ControlPlane.URL
	heron, oncall := join(t, serving), join(t, initiating)

	if seen := seenByAgent(t, oncall); strings.Contains(seen, "/bin/inflight") {
		t.Errorf("tools were offered unasked: %s", seen)
	}
	serving.Agent.DelegationTools = true
	testkit.Must(t, heron.Reload(serving))
	if seen := seenByAgent(t, oncall); !strings.Contains(seen, "/bin/inflight") {
		t.Errorf("delegation_tools offered none: %s", seen)
	}

	op := spawnOp("@hang")
	op.RetryOf, op.Location = wire.Ref{ID: "old", Admission: 1}, "api"
	_, err := try[wire.SpawnedReply](t, oncall, op)
	testkit.Mentions(t, err, "a stock hub drops profile and location")
	op.Location = ""
	spawned := ask[wire.SpawnedReply](t, oncall, op)
	_, err = try[wire.ActedReply](t, oncall, wire.ActOp{Act: wire.Act{Kind: wire.ActCordon, Agent: "heron"}})
	testkit.Mentions(t, err, "a stock hub cannot cordon")
	ask[wire.ActedReply](t, oncall, wire.ActOp{Act: wire.Act{Kind: wire.ActCancel, Ref: spawned.Ref}})
	if whole := ask[wire.WholeReply](t, oncall, wire.RecallOp{Ref: spawned.Ref}); whole.Request.Prompt != "@hang" || whole.Outcome.Status != wire.Cancelled {
		t.Errorf("got %+v", whole)
	}
	if info := ask[wire.InfoReply](t, oncall, wire.InfoOp{}); !info.Connected || info.Boot != "" || info.Operator {
		t.Errorf("got %+v", info)
	}
}
