package recording

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"inflight/client"
	"inflight/internal/testkit"
	"inflight/internal/testkit/hubtest"
	"inflight/internal/transport/hubclient"
	"inflight/model"
	"inflight/model/wire"
)

func TestASessionOnARealHubReplaysAsItWasSeen(t *testing.T) {
	h := hubtest.Start(t, hubtest.Observer("screen"), hubtest.Primary("planner"), hubtest.Worker("db-1"))
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	dial := func(name wire.AgentName) *hubclient.Session {
		session, err := hubclient.Dial(ctx, h.Client(name))
		testkit.Must(t, err)
		go session.Serve(ctx, func(frame wire.Frame) { session.Reply(frame, nil) }) //nolint:errcheck // the hub's restart ends it
		return session
	}
	path := filepath.Join(t.TempDir(), "night.jsonl")
	r, err := Create(path, Options{})
	testkit.Must(t, err)
	observer := client.Observe(client.ObserverOptions{URL: h.URL(), Key: h.Key("screen"), Namespace: hubtest.Namespace, Name: "screen"})
	defer observer.Close()
	source, live := r.Wrap(observer, h.Key("screen")), model.New()
	until := func(holds func() bool) {
		for !holds() {
			changes, err := source.Next(ctx)
			testkit.Must(t, err)
			for _, change := range changes {
				live.Apply(change)
			}
		}
	}

	dial("db-1")
	admitted, err := hubclient.Call[wire.Admitted](ctx, dial("planner"), wire.MethodDelegate, wire.Delegate{
		DelegationID: "job", Deadline: wire.At(time.Now().Add(10 * time.Minute)), Request: wire.Request{Target: wire.ByName("db-1"), Prompt: "migrate"},
	})
	testkit.Must(t, err)
	until(func() bool { return live.Counts().Live == 1 })
	ref := admitted.Ref(live.Link().Boot)
	source.Follow(ref)
	until(func() bool { detail, _ := live.Detail(ref); return detail.Loaded })
	h.Restart()
	source.Redial()
	until(func() bool { return live.Link().State == model.LinkLive && live.Link().Boot != ref.Boot })
	testkit.Must(t, r.Close())

	file, err := os.ReadFile(path)
	testkit.Must(t, err)
	testkit.Same(t, bytes.Contains(file, []byte(h.Key("screen"))), false)
	s := replay(t, file)
	s.Seek(s.Playback().End)
	s.catchUp()
	live.Tick(s.Playback().Position)
	if diff := cmp.Diff(viewOf(live), viewOf(s.fleet), cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("(-live +replay):\n%s", diff)
	}
}
