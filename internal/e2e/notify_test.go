package e2e

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gorilla/websocket"

	"inflight/internal/hub/notify"
	"inflight/internal/testkit"
	"inflight/internal/testkit/acptest"
	"inflight/internal/testkit/bintest"
	"inflight/internal/testkit/peertest"
	"inflight/model/wire"
)

const hookSecret = "zq9zq9zq9"

// pager is a webhook on loopback, which refuses connections until it is started.
type pager struct {
	address string
	mu      sync.Mutex
	bodies  [][]byte
}

func (p *pager) url() string { return "http://" + p.address + "/" + hookSecret }

func (p *pager) start(t *testing.T) {
	server := &http.Server{Handler: http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		p.mu.Lock()
		defer p.mu.Unlock()
		p.bodies = append(p.bodies, body)
	})}
	listener := testkit.Value(net.Listen("tcp", p.address))
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { _ = server.Close() })
}

func received[T any](t *testing.T, p *pager) (messages []T) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, body := range p.bodies {
		messages = append(messages, peertest.Decode[T](t, body))
	}
	return messages
}

func startPagedHub(t *testing.T, settings string) (fleet, *pager) {
	f := fleet{Fleet: bintest.New(t), t: t}
	p := &pager{address: f.ReserveAddress()}
	f.hub = f.StartHub(bintest.HubOptions{
		TOML: fmt.Sprintf("stuck_after_secs = 1\n%s\n[history]\npath = \"history.db\"\n[[notify]]\nwhen = \"is:stuck\"\nurl = %q\n", settings, p.url()),
		Identities: []bintest.Identity{
			{Name: "laptop", Type: wire.Observer}, {Name: "oncall", Type: wire.Primary, Operator: true},
			{Name: "planner", Type: wire.Primary}, {Name: "db-1", Type: wire.Worker},
		},
	})
	return f, p
}

func TestAStuckDelegationPagesOnceThroughAnOutageAndRestarts(t *testing.T) {
	t.Parallel()
	f, p := startPagedHub(t, "")
	f.StartRuntime(f.hub, bintest.RuntimeOptions{Name: "db-1", Slots: 4, Agent: acptest.Command()})
	f.planner = f.StartRuntime(f.hub, bintest.RuntimeOptions{Name: "planner"})
	awaitPages := func(count int) {
		t.Helper()
		testkit.Eventually(t, fmt.Sprintf("the hub to have delivered %d", count), func() bool {
			return strings.Count(f.hub.Log(), "notified") >= count
		})
	}
	f.spawn("migrate", "@hang psql -f 0042.sql")
	s := f.dashboard()
	s.See(`Notifications are failing: is:stuck: cannot reach the receiver: connection refused`)
	s.quit()

	f.hub.Restart()
	p.start(t)
	awaitPages(1)
	f.hub.Stop()
	f.hub.Restart()
	observer := f.hub.ObserverFlags("laptop")
	testkit.Eventually(t, "the worker to be back", func() bool {
		return strings.Contains(f.Run(nil, append([]string{"get", "delegations", "is:silent"}, observer...)...).Stdout, "migrate")
	})
	cancel := f.Run([]string{"INFLIGHT_OPERATOR_KEY=" + f.hub.Identity("oncall").Key}, append([]string{"cancel", "migrate", "--yes", "--operator", "oncall"}, observer...)...)
	if cancel.Code != 0 {
		t.Fatalf("cancel: %+v", cancel)
	}
	awaitPages(2)
	f.hub.Stop() // it sends whatever it still has

	var got []string
	pages := received[notify.Notification](t, p)
	for _, page := range pages {
		got = append(got, fmt.Sprint(page.Event, " ", page.Delegation.ID, " ", page.Delegation.State, " ", page.ID == pages[0].ID))
	}
	if want := []string{"firing migrate running true", "resolved migrate cancelled true"}; !slices.Equal(got, want) {
		t.Errorf("the receiver got %q, want %q", got, want)
	}
	stored := testkit.Value(os.ReadFile(f.Path("history.db")))
	if strings.Contains(f.hub.Log()+string(stored), hookSecret) {
		t.Error("the URL is in the log or the database")
	}
}

func TestARuleAddedToARunningHubPagesWithoutWithheldText(t *testing.T) {
	t.Parallel()
	f := startFleet(t)
	f.spawn("migrate", "@hang psql -f private.sql")
	file := string(testkit.Value(os.ReadFile(f.hub.ConfigPath)))
	file += fmt.Sprintf("[namespaces.%s]\nmetadata_only = true\n[[notify]]\nwhen = \"is:silent\"\ncommand = \"tee\"\nargs = [%q]\n", bintest.Namespace, f.Path("page"))
	testkit.Must(t, os.WriteFile(f.hub.ConfigPath, []byte(file), 0o600))
	testkit.Eventually(t, "the command to have run", func() bool { return strings.Contains(f.hub.Log(), "notified") })
	body := testkit.Value(os.ReadFile(f.Path("page")))
	if page := peertest.Decode[notify.Notification](t, body); page.Delegation.ID != "migrate" || !page.Withheld || strings.Contains(string(body), "private") {
		t.Errorf("the command got %s", body)
	}
}

func TestANotifyCommandDoesNotInheritAnIgnoredSIGPIPE(t *testing.T) {
	t.Parallel()
	f := startFleet(t)
	f.spawn("migrate", "@hang")
	script := "sh -c 'kill -PIPE $$'; echo $? > " + f.Path("status")
	file := string(testkit.Value(os.ReadFile(f.hub.ConfigPath))) + fmt.Sprintf("[[notify]]\nwhen = 'is:live'\ncommand = 'sh'\nargs = ['-c', %q]\n", script)
	testkit.Must(t, os.WriteFile(f.hub.ConfigPath, []byte(file), 0o600))
	testkit.Eventually(t, "the command to have run", func() bool { return strings.Contains(f.hub.Log(), "notified") })
	if status := string(testkit.Value(os.ReadFile(f.Path("status")))); status == "0\n" {
		t.Error("its child survived the signal")
	}
}

func (f fleet) rawPeer(name wire.AgentName, slots uint32, features ...wire.Feature) *peertest.Peer {
	identity := f.hub.Identity(name)
	ws, _, _ := peertest.Upgrade(f.t, websocket.Dialer{}, f.hub.URL(), peertest.Bearer(identity.Key))
	peer := peertest.NewPeer(f.t, string(name), ws)
	peertest.Call[wire.Registered](peer, wire.MethodRegister, map[string]any{
		"protocol_version": 1, "namespace": identity.Namespace, "name": name, "type": identity.Type, "instance_id": "raw",
		"max_delegated_sessions": slots, "features": features,
	})
	return peer
}

func TestAThousandStuckRowsSendAHandfulOfMessages(t *testing.T) {
	t.Parallel()
	const rows = 1000
	f, p := startPagedHub(t, "default_max_delegated_sessions_cap = 1000\nheartbeat_interval_secs = 600\nlease_expiry_secs = 1800")
	p.start(t)
	f.rawPeer("db-1", rows, wire.FeatureProgress)
	planner := f.rawPeer("planner", 0)
	for i := range rows {
		planner.Send(wire.MethodDelegate, map[string]any{
			"delegation_id": fmt.Sprint("job-", i), "target": wire.ByName("db-1"), "prompt": "wait", "deadline": wire.At(time.Now().Add(20 * time.Minute)),
		})
	}
	type message struct {
		Count int `json:"count,omitzero"`
	}
	var messages []message
	testkit.Eventually(t, "every row to be reported", func() bool {
		reported := 0
		messages = received[message](t, p)
		for _, m := range messages {
			reported += max(m.Count, 1)
		}
		return reported == rows
	})
	if len(messages) > 10 {
		t.Errorf("it took %d messages: %v", len(messages), messages)
	}
}

func TestATestNotificationSaysWhichRulesFail(t *testing.T) {
	t.Parallel()
	f := bintest.New(t)
	p := &pager{address: f.ReserveAddress()}
	p.start(t)
	file := f.Write("hub.toml", fmt.Sprintf(`
[[notify]]
name = "hook"
when = "is:stuck"
url = %q

[[notify]]
name = "script"
when = "is:offline"
command = "sh"
args = ["-c", "echo no routing key >&2; exit 1"]
`, p.url()))
	out := f.Run(nil, "hub", "test-notify", "-c", file)
	if want := "hook: delivered\nscript: the command failed: exit status 1: no routing key\n"; out.Code != 1 || out.Stdout != want {
		t.Errorf("got %+v, want exit 1 and %q", out, want)
	}
	if pages := received[notify.Notification](t, p); len(pages) != 2 || !pages[0].Test {
		t.Errorf("the receiver got %+v", pages)
	}
	if out := f.Run(nil, "hub", "test-notify", "-c", file, "hook"); out.Code != 0 {
		t.Errorf("one rule: %+v", out)
	}
	if out := f.Run(nil, "hub", "test-notify", "-c", file, "hoook"); out.Code != 1 || !strings.Contains(out.Stderr, `no rule named "hoook"`) {
		t.Errorf("an unknown rule: %+v", out)
	}
}

func TestEventsFollowsAttentionThatOnlyTimeBrings(t *testing.T) {
	t.Parallel()
	f := startFleet(t)
	events := f.Start("events", f.Command(append([]string{"events", "is:attention", "--earlier", "-o", "json"}, f.hub.ObserverFlags("laptop")...)...).Args...)
	await := func(words string) {
		t.Helper()
		testkit.Eventually(t, words, func() bool { return strings.Contains(events.Log(), words) })
	}
	f.spawn("slow", "@wait "+f.Path("go"))
	await(`"attention_cause":"silent"`)
	f.Write("go", "")
	await("no longer needs attention (was: silent)")
}
