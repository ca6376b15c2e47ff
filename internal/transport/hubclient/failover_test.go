package hubclient

import (
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jonboulle/clockwork"

	"inflight/internal/testkit"
	"inflight/internal/testkit/peertest"
	"inflight/internal/transport/peerwire"
	"inflight/model/wire"
)

func TestAListOfURLsAsPeopleTypeIt(t *testing.T) {
	for typed, want := range map[string]string{
		"a.test:1,b.test:2":                  "ws://a.test:1/cp,ws://b.test:2/cp",
		"wss://a.test/cp, wss://b.test":      "wss://a.test/cp,wss://b.test/cp",
		"ws://a.test:1/cp,b.test:2":          "ws://a.test:1/cp,ws://b.test:2/cp",
		"wss://a.test/cp?zones=x,y":          "wss://a.test/cp?zones=x,y",
		"wss://a.test/x,y/cp,https://b.test": "wss://a.test/x,y/cp,wss://b.test/cp",
		"wss://a.test/cp,":                   "",
		"wss://a.test,ftp://b.test":          "",
		strings.Repeat("a:1,", 16) + "a:1":   "",
	} {
		if got, err := HubURL(typed); got != want || (err != nil) != (want == "") {
			t.Errorf("%q: %q, %v", typed, got, err)
		}
	}
	wantProblem(t, Endpoint{URL: "wss://a.test,ws://b.test"}.Check(), BadSetting, "b.test in cleartext")
}

// What is checked for cleartext must be what is dialled, though it is parsed again in between.
func FuzzHubURL(f *testing.F) {
	for _, seed := range []string{"a:1,b:2", "wss://a/x,y?z,ws://b", "http://[::1]:1/,", "a/,b"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, typed string) {
		list, err := HubURL(typed)
		if err != nil {
			return
		}
		addresses, _, err := Endpoint{URL: list}.resolve()
		for _, address := range addresses {
			if err == nil && Cleartext(address) != "" {
				t.Errorf("%q would send the key to %s", typed, address)
			}
		}
	})
}

func refusing(t *testing.T, status int, header http.Header, body string) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		for name := range header {
			w.Header().Set(name, header[name][0])
		}
		http.Error(w, body, status)
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func standby(t *testing.T) string { return refusing(t, http.StatusServiceUnavailable, nil, "standby") }

// keeping starts a hub that offers x/reattach, and answers it with the epoch of the moment.
func keeping(t *testing.T, epoch *atomic.Uint64) *peertest.Hub {
	return peertest.StartHub(t, func(to wire.Frame) ([]byte, error) {
		switch *to.Method {
		case wire.MethodRegister:
			return wire.EncodeResult(*to.ID, wire.Registered{ProtocolVersion: 1, HeartbeatSecs: 15, LeaseSecs: 45})
		case wire.MethodDiscover:
			return wire.EncodeResult(*to.ID, wire.Offer{Methods: []wire.OfferedMethod{{Name: peerwire.MethodReattach}}})
		default:
			return wire.EncodeResult(*to.ID, peerwire.Reattached{GraceSecs: 120, Store: "s", Epoch: peerwire.Epoch(epoch.Load())})
		}
	})
}

func runtimeOn(holding []wire.Ref, urls ...string) Options {
	return Options{
		Endpoint: Endpoint{URL: strings.Join(urls, ",")}, Register: wire.Register{Type: wire.Worker},
		Owner: NewOwner(func() (serving, awaiting []wire.Ref) { return holding, nil }),
	}
}

func wantHub(t *testing.T, o Options, hub *peertest.Hub) {
	t.Helper()
	s, err := Dial(t.Context(), o)
	testkit.Must(t, err)
	defer s.Close()
	if want := testkit.Value(HubURL(hub.URL)); s.URL != want {
		t.Errorf("it joined %s, want %s", s.URL, want)
	}
}

func TestADialPassesOverStandbysAndFrozenHubs(t *testing.T) {
	frozen := testkit.Value(net.Listen("tcp", "127.0.0.1:0")) // the kernel accepts, and no one answers
	defer frozen.Close()
	active := keeping(t, new(atomic.Uint64))
	o := runtimeOn(nil, standby(t), frozen.Addr().String(), active.URL)
	o.dialTimeout = time.Hour
	wantHub(t, o, active)

	_, err := Dial(t.Context(), runtimeOn(nil, refusing(t, 502, nil, ""), standby(t)))
	wantProblem(t, err, Standby, "HTTP 502; ")
	_, err = Dial(t.Context(), runtimeOn(nil, standby(t), refusing(t, 401, nil, "")))
	wantProblem(t, err, WrongKey, "does not know this key")
}

func TestAHubThatHasBeenReplacedIsRefused(t *testing.T) {
	var oldEpoch, newEpoch atomic.Uint64
	oldEpoch.Store(1)
	newEpoch.Store(2)
	old, successor := keeping(t, &oldEpoch), keeping(t, &newEpoch)
	o := runtimeOn(nil, successor.URL)
	wantHub(t, o, successor)
	o.URL = old.URL
	_, err := Dial(t.Context(), o)
	wantProblem(t, err, Standby, "its epoch is 1, and its store has reached 2")
	o.URL = old.URL + "," + successor.URL
	wantHub(t, o, successor)
	oldEpoch.Store(3)
	o.URL = old.URL
	wantHub(t, o, old)
}

func TestRedialsAreQuickDuringTheGraceAndWhileWorkIsHeld(t *testing.T) {
	for _, holding := range [][]wire.Ref{nil, {{ID: "d"}}} {
		clock, hub := clockwork.NewFakeClock(), keeping(t, new(atomic.Uint64))
		o := runtimeOn(holding, hub.URL)
		o.Clock = clock
		link, down := NewLink(o), &Problem{Kind: Unreachable}
		if link.ceiling(down) != maxBackoff || link.ceiling(&Problem{Kind: Standby}) != maxUrgentBackoff {
			t.Error("before any session, only a standby is worth hurrying for")
		}
		wantHub(t, o, hub)
		if got := link.ceiling(down); got != maxUrgentBackoff {
			t.Errorf("during the grace: %s", got)
		}
		clock.Advance(time.Hour)
		if got := link.ceiling(down); (got == maxUrgentBackoff) != (holding != nil) {
			t.Errorf("after it, holding %v: %s", holding, got)
		}
	}
}

func TestWhatStandsInFrontOfAHubIsNamed(t *testing.T) {
	for words, url := range map[string]string{
		"/login (HTTP 302), and the key":    refusing(t, 302, http.Header{"Location": {"/login?token=t"}}, ""),
		"a proxy or firewall in front of":   refusing(t, 403, nil, "blocked"),
		"refused the connection (HTTP 401)": refusing(t, 401, http.Header{"WWW-Authenticate": {`Basic realm="staff"`}}, ""),
	} {
		_, err := Dial(t.Context(), Options{Endpoint: Endpoint{URL: url}})
		wantProblem(t, err, Unreachable, words)
	}
}

func TestAHubThatPredatesObserversIsNamed(t *testing.T) {
	hub := peertest.StartHub(t, func(to wire.Frame) ([]byte, error) {
		return wire.EncodeError(*to.ID, wire.Errorf(wire.CodeInvalidParams, "invalid params"))
	})
	_, err := Dial(t.Context(), Options{Endpoint: Endpoint{URL: hub.URL}, Register: wire.Register{Type: wire.Observer}})
	wantProblem(t, err, Mismatch, "predates observers")
}
