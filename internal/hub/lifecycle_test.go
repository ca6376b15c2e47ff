package hub_test

import (
	"context"
	"crypto/x509"
	"database/sql"
	"encoding/pem"
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gorilla/websocket"

	"inflight/internal/config"
	"inflight/internal/hub"
	"inflight/internal/secret"
	"inflight/internal/testkit/hubtest"
	"inflight/internal/transport/hubclient"
	"inflight/model/wire"
)

func (f *fleet) wantReady(status int, words ...string) {
	f.t.Helper()
	got, body := get(f.t, "http://"+f.Addr().String()+"/ready")
	same(f.t, "the status of /ready", got, status)
	contains(f.t, body, words...)
}

// beginDrain returns once the watcher has been told.
func (f *fleet) beginDrain(wall *view) (done <-chan error) {
	result := make(chan error, 1)
	go func() { result <- f.Shutdown(context.Background()) }()
	for wall.apply(wall.drain()); !wall.status.Draining; {
		wall.apply([]wire.Frame{wall.Read()})
	}
	return result
}

func TestTheDrainLetsWorkFinishAndThenEndsTheRest(t *testing.T) {
	f := start(t)
	planner, builder, wall := f.join("planner"), f.join("builder", ours), f.watch(f.join("wall"))
	quick, slow := f.delegate(planner, f.work("quick", "builder")), f.delegate(planner, f.work("slow", "builder"))
	f.wantReady(http.StatusOK, "ready")
	done := f.beginDrain(wall)
	f.wantReady(http.StatusServiceUnavailable, "draining")
	planner.refused(wire.MethodDelegate, f.work("late", "builder"), wire.CodeSaturated, "shutting down")
	builder.finish(quick, wire.Completed, "")
	f.clock.Advance(5 * time.Second)

	for _, p := range []*peer{planner, builder, wall.peer} {
		p.closedWith(websocket.CloseServiceRestart, "control plane shutting down")
		_ = p.Close()
	}
	same(t, "the shutdown's error", <-done, nil)
	same(t, "the first result", next[wire.Result](planner, wire.MethodResult).Status, wire.Completed)
	same(t, "the second", next[wire.Result](planner, wire.MethodResult).Outcome, wire.Outcome{Status: wire.TargetDisconnected, Error: new("control plane shutting down")})
	same(t, "the worker's cancel", next[wire.Cancel](builder, wire.MethodCancel).Attempt, slow.Attempt())
	wall.apply(wall.Inbox)
	same(t, "the watcher's row", wall.rows[slow].State, wire.StateDisconnected)
}

func TestTheDrainEndsWithTheLastDelegation(t *testing.T) {
	f := start(t)
	builder := f.join("builder")
	ref := f.delegate(f.join("planner"), f.work("job", "builder"))
	f.beginDrain(f.watch(f.join("wall")))
	builder.Send(wire.MethodResult, wire.Result{Attempt: ref.Attempt(), Outcome: wire.Outcome{Status: wire.Completed}})
	builder.closedWith(websocket.CloseServiceRestart, "control plane shutting down") // and the clock never moved
}

func TestReadinessFailsWhileTheSweeperIsStalled(t *testing.T) {
	f := start(t)
	func() {
		defer f.Wedge()()
		f.clock.Advance(6 * time.Second)
		f.wantReady(http.StatusServiceUnavailable, "sweeper")
	}()
	f.Sweep()
	f.wantReady(http.StatusOK)
}

func editAgent(name wire.AgentName, edit func(*config.Identity)) hubtest.Option {
	return hubtest.Configure(func(c *config.Hub) {
		edit(&c.Agents[slices.IndexFunc(c.Agents, func(a config.Identity) bool { return a.Name == name })])
	})
}

func TestAReloadRevokesOnlyWhatChanged(t *testing.T) {
	f := start(t)
	planner, builder, linter, tester := f.join("planner"), f.join("builder"), f.join("linter"), f.join("tester")
	unregistered, _ := f.dial("builder")
	wall := f.watch(f.join("wall"))
	f.delegate(planner, f.work("revoked", "builder"))
	kept := f.delegate(planner, f.work("kept", "tester"))
	oldKey := f.Client("builder")

	f.Edit(
		editAgent("builder", func(a *config.Identity) { a.Key = secret.NewKey() }),
		editAgent("linter", func(a *config.Identity) { a.Name = "renamed" }),
		editAgent("tester", func(a *config.Identity) { a.MaxDelegatedSessionsCap = new(uint32(1)) }),
		editAgent("planner", func(a *config.Identity) { a.Operator = true }),
		hubtest.Agent(config.Identity{Namespace: "new", Name: "newcomer", Type: wire.Observer}), trees,
	)
	for _, p := range []*peer{builder, linter, unregistered} {
		p.closedWith(websocket.ClosePolicyViolation, "identity revoked")
	}
	same(t, "the revoked worker's work", next[wire.Result](planner, wire.MethodResult).Status, wire.TargetDisconnected)
	_, err := hubclient.Dial(t.Context(), oldKey)
	same(t, "dialling with the old key", hubclient.ProblemOf(err).Kind, hubclient.WrongKey)
	f.join("builder")
	f.join("newcomer")
	planner.refused(wire.MethodDelegate, f.work("second", "tester"), wire.CodeSaturated, "full (1/1)")
	f.delegate(tester, f.child(kept, "child", "builder"))
	planner.act(wire.Act{Kind: wire.ActCordon, Agent: "renamed"})
	wall.matchesHub()
	same(t, "the old name's rows", wall.agent("linter"), nil)

	f.Edit(editAgent("planner", func(a *config.Identity) { a.Operator = false }))
	planner.refused(wire.MethodAct, wire.Act{Kind: wire.ActUncordon, Agent: "renamed"}, wire.CodePolicyDenied)
}

func TestAReloadKeepsTheLeaseThatWasPromised(t *testing.T) {
	f := start(t)
	old := f.join("builder")
	f.Edit(hubtest.Configure(func(c *config.Hub) { c.HeartbeatIntervalSecs, c.LeaseExpirySecs = 1, 3 }))
	fresh := f.join("linter")
	f.pass(4 * time.Second)
	fresh.closedWith(websocket.ClosePolicyViolation, "lease expired")
	old.heartbeat()
}

func TestABadEditKeepsTheLastGoodConfiguration(t *testing.T) {
	f := start(t)
	builder, wall := f.join("builder"), f.watch(f.join("wall"))
	empty, invalid := f.Options.Config, f.Options.Config
	empty.Agents, invalid.LeaseExpirySecs = nil, 1
	for words, cfg := range map[string]config.Hub{"no [[agents]]": empty, "lease_expiry_secs": invalid} {
		same(t, "refused", f.Reload(cfg) != nil, true)
		contains(t, wall.catchUp().status.ConfigError, words)
	}
	_ = f.Reject(errors.New("cp.toml:3: expected a value"))
	same(t, "the error on show", wall.catchUp().status.ConfigError, "cp.toml:3: expected a value")
	f.wantReady(http.StatusOK, "config: the last edit was refused")
	builder.heartbeat()
	f.Edit()
	same(t, "after a good edit", wall.catchUp().status.ConfigError, "")
}

// withTLS borrows httptest's certificate, which is valid for 127.0.0.1.
func withTLS(t *testing.T) (hubtest.Option, websocket.Dialer) {
	server := httptest.NewTLSServer(nil)
	defer server.Close()
	key, err := x509.MarshalPKCS8PrivateKey(server.TLS.Certificates[0].PrivateKey)
	certFile, keyFile := filepath.Join(t.TempDir(), "cert.pem"), filepath.Join(t.TempDir(), "key.pem")
	same(t, "writing the certificate", errors.Join(err,
		os.WriteFile(certFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600),
		os.WriteFile(keyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), 0o600)), nil)
	transport, _ := server.Client().Transport.(*http.Transport)
	return hubtest.Configure(func(c *config.Hub) { c.TLSCertFile, c.TLSKeyFile = certFile, keyFile }), websocket.Dialer{TLSClientConfig: transport.TLSClientConfig}
}

func TestTLS(t *testing.T) {
	secure, dialer := withTLS(t)
	f := start(t, secure)
	f.dialer = dialer
	contains(t, f.URL(), "wss://")
	planner, builder := f.join("planner"), f.join("builder")
	long := strings.Repeat("x", 200_000)
	builder.finish(f.delegate(planner, f.work("job", "builder")), wire.Completed, long)
	same(t, "the result", *next[wire.Result](planner, wire.MethodResult).Result, long)

	same(t, "spoiling the key", os.WriteFile(f.Options.Config.TLSKeyFile, []byte("half a key"), 0o600), nil)
	contains(t, f.Reload(f.Options.Config).Error(), "tls_key_file")
	session, err := hubclient.Dial(t.Context(), f.Client("wall"))
	same(t, "dialling with a CA file, on the last good certificate", err, nil)
	session.Close()
	f.pass(2 * time.Hour)
	planner.closedWith(websocket.ClosePolicyViolation, "lease expired")
}

func TestAHubThatCannotStartSaysWhy(t *testing.T) {
	running := start(t).Options.Config
	damaged := filepath.Join(t.TempDir(), "history.db")
	same(t, "writing the file", os.WriteFile(damaged, []byte(strings.Repeat("not a database ", 100)), 0o600), nil)
	for words, edit := range map[string]func(*config.Hub){
		"change `listen`":         func(c *config.Hub) { c.Listen = running.Listen },
		"change `metrics_listen`": func(c *config.Hub) { c.MetricsListen = running.Listen },
		"tls_cert_file":           func(c *config.Hub) { c.TLSCertFile, c.TLSKeyFile = damaged, damaged },
		damaged:                   func(c *config.Hub) { c.History.Path = damaged },
	} {
		cfg := running
		cfg.Listen = "127.0.0.1:0"
		edit(&cfg)
		_, err := hub.Start(hub.Options{Config: cfg})
		if err == nil {
			t.Fatalf("started, and should have said %q", words)
		}
		contains(t, err.Error(), words)
	}
}

func TestALockedHistoryShowsAndNeverStopsRouting(t *testing.T) {
	f := start(t, withHistory(t), withMetrics)
	planner, builder, wall := f.join("planner"), f.join("builder"), f.watch(f.join("wall"))
	db, err := sql.Open("sqlite", f.Options.Config.History.Path+"?_pragma=busy_timeout(60000)&_txlock=immediate")
	same(t, "opening the file", err, nil)
	defer db.Close()
	lock, err := db.Begin()
	same(t, "locking the file", err, nil)

	ref := f.delegate(planner, f.work("job", "builder"))
	until := func(failing bool) {
		for wall.apply(wall.drain()); (wall.status.History.Error != "") != failing; {
			wall.apply([]wire.Frame{wall.Read()})
		}
	}
	until(true)
	builder.finish(ref, wire.Completed, "")
	same(t, "the result", next[wire.Result](planner, wire.MethodResult).Status, wire.Completed)
	f.wantReady(http.StatusOK, "history: failing", "0 dropped")
	contains(t, f.scrape(), "inflight_history_failing 1")

	same(t, "unlocking", lock.Rollback(), nil)
	until(false)
	f.AwaitHistory()
	same(t, "what was written late", call[wire.HistoryPage](wall.peer, wire.MethodHistory, wire.Empty{}).Delegations[0].State, wire.StateCompleted)
}
