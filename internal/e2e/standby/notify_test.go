//go:build postgres

package standby

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"syscall"
	"testing"

	"inflight/internal/hub/notify"
	"inflight/internal/testkit"
	"inflight/internal/testkit/bintest"
	"inflight/model/wire"
)

// pager is a webhook that keeps each notification as "event id".
type pager struct {
	mu    sync.Mutex
	pages []string
}

func (p *pager) ServeHTTP(_ http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	page := string(body)
	if n := new(notify.Notification); wire.Unmarshal(body, n) == nil && n.Delegation != nil {
		page = fmt.Sprint(n.Event, " ", n.Delegation.ID)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.pages = append(p.pages, page)
}

func (p *pager) received() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.pages)
}

func TestOnlyTheActiveHubPagesAndATakeoverDoesNotPageAgain(t *testing.T) {
	t.Parallel()
	f, p := newFleet(t), new(pager)
	receiver := httptest.NewServer(p)
	t.Cleanup(receiver.Close)
	file := fmt.Sprintf("[[notify]]\nwhen = \"state:waiting\"\nurl = %q\n%s", receiver.URL, f.history)
	first, second := f.addHub(file), f.addHub(file)
	f.operator = f.StartRuntime(first, bintest.RuntimeOptions{Name: "operator", URL: f.urls()}) // with no worker, all work queues
	var want []string
	expect := func(event notify.Event, about wire.SpawnedReply) {
		t.Helper()
		want = append(want, fmt.Sprint(event, " ", about.Ref.ID))
		testkit.Eventually(t, "the page is delivered, and the store knows", func() bool {
			return len(p.received()) >= len(want) && f.server.Count(t, f.database, "inflight.notices WHERE key LIKE 'undelivered/%'") == 0
		})
		if got := p.received(); !slices.Equal(got, want) {
			t.Fatalf("got %q, want %q", got, want)
		}
	}
	stuck := f.spawn("stuck")
	expect(notify.Firing, stuck)

	first.Signal(syscall.SIGSTOP)
	f.awaitLog(second, "msg=active")
	first.Signal(syscall.SIGCONT)
	f.awaitLog(first, "no longer active")
	expect(notify.Firing, f.spawn("after the freeze"))

	second.Stop()
	expect(notify.Firing, f.spawn("after the handover"))
	testkit.Value(f.operator.Ask(wire.CancelOp{Handle: stuck.Handle, Caller: wire.Caller{Extended: true}}))
	expect(notify.Resolved, stuck)
}
