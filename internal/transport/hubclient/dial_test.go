package hubclient

import (
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"inflight/internal/testkit"
	"inflight/model/wire"
)

func TestHubURLAsPeopleTypeIt(t *testing.T) {
	for typed, want := range map[string]string{
		"localhost:9800":           "ws://localhost:9800/cp",
		" http://127.0.0.1:9800/ ": "ws://127.0.0.1:9800/cp",
		"HTTPS://hub.test/cp/":     "wss://hub.test/cp",
		"wss://hub.test/team/cp":   "wss://hub.test/team/cp",
		"ftp://hub.test":           "",
		"ws://me:pw@hub.test":      "",
		"":                         "",
	} {
		if got, err := HubURL(typed); got != want || (err != nil) != (want == "") {
			t.Errorf("%q: %q, %v", typed, got, err)
		}
	}
}

func TestCleartextOffLoopbackNeedsPermission(t *testing.T) {
	wantProblem(t, Endpoint{URL: "ws://hub.test"}.Check(), BadSetting, "cleartext")
	for _, e := range []Endpoint{{URL: "ws://hub.test", AllowInsecure: true}, {URL: "wss://hub.test"}, {URL: "ws://[::1]:1"}} {
		if err := e.Check(); err != nil {
			t.Errorf("%s: %v", e.URL, err)
		}
	}
}

func TestRefusalsNameTheirCause(t *testing.T) {
	for _, c := range []struct {
		status      int
		body, words string
		kind        ProblemKind
	}{
		{401, "", "does not know this key", WrongKey},
		{503, "over max_connections_per_identity", "max_connections_per_identity", Full},
		{404, "", "not a hub", Unreachable},
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { http.Error(w, c.body, c.status) }))
		_, err := Dial(t.Context(), Options{Endpoint: Endpoint{URL: server.URL}})
		wantProblem(t, err, c.kind, c.words)
		server.Close()
	}
	h := newFakeHub(t, wire.Observer)
	r := run(t, h.options)
	for code, want := range map[wire.Code]Problem{
		wire.CodeIdentityMismatch: {Kind: Mismatch, Cause: "observer lab/me"},
		wire.CodeSaturated:        {Kind: Full, Cause: "max_observers_per_namespace"},
	} {
		p := h.Accept()
		p.Refuse(p.Expect(wire.MethodRegister), code, "no")
		wantProblem(t, (<-r.losses).why, want.Kind, want.Cause)
		r.Redial()
	}
}

func TestTLSTrustsOnlyTheGivenCA(t *testing.T) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusUnauthorized) }))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	ca := filepath.Join(t.TempDir(), "ca.pem")
	testkit.Must(t, os.WriteFile(ca, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600))
	_, err := Dial(t.Context(), Options{Endpoint: Endpoint{URL: server.URL}})
	wantProblem(t, err, Unreachable, "not trusted")
	_, err = Dial(t.Context(), Options{Endpoint: Endpoint{URL: server.URL, CAFile: ca}})
	wantProblem(t, err, WrongKey, "key")
	_, err = Dial(t.Context(), Options{Endpoint: Endpoint{URL: strings.Replace(server.URL, "https", "ws", 1)}})
	wantProblem(t, err, Unreachable, "wss://")
}
