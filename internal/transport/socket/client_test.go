package socket

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"inflight/internal/testkit"
	"inflight/internal/testkit/sockettest"
	"inflight/model/wire"
)

var plainSpawn = wire.SpawnOp{DelegationID: "d", Request: wire.Request{Target: wire.ByName("w"), Prompt: "p", DeadlineSecs: 60}}

func TestDialErrorsGiveTheCauseAndTheFix(t *testing.T) {
	home := privateDir(t)
	t.Setenv("HOME", home)
	testkit.Must(t, os.Mkdir(filepath.Join(home, ".openab"), 0o700), os.WriteFile(filepath.Join(home, "file"), nil, 0o600))
	leaveDeadSocket(t, filepath.Join(home, ".openab/agent.sock"))
	for name, want := range map[string]string{
		"missing":                "no such file or directory\nFix: start a runtime with `inflight run",
		"file":                   "Fix: that is not a socket",
		".openab/agent.sock":     "connection refused\nFix: the runtime that made this socket has stopped",
		".openab/run/agent.sock": "Fix: an older OpenAB has its socket at " + home + "/.openab/agent.sock",
		strings.Repeat("s", 120): "choose another path",
	} {
		_, err := Dial(t.Context(), filepath.Join(home, name))
		testkit.Mentions(t, err, "cannot connect to "+filepath.Join(home, name), want)
	}
}

func TestAStockSocketIsSentNothingThatItWouldDrop(t *testing.T) {
	path := sockettest.Path(t)
	sockettest.Stock(t, path, func(request wire.SocketRequest) wire.SocketReply {
		t.Errorf("it was sent %+v", request)
		return wire.PendingReply{}
	})
	profile, location, credential := plainSpawn, plainSpawn, plainSpawn
	profile.Profile, location.Location, credential.Token = "reviewer", "api", "t"
	limited := plainSpawn
	limited.MaxCost = 1
	for _, request := range []wire.SocketRequest{profile, location, credential, limited, wire.ActOp{}, wire.PluginReloadOp{}} {
		if _, err := Call[wire.SocketReply](t.Context(), path, request); !errors.Is(err, ErrStock) {
			t.Errorf("%+v: got %v", request, err)
		}
	}
	if _, err := Discover(t.Context(), path); !errors.Is(err, ErrStock) {
		t.Errorf("discover: got %v", err)
	}
}

func TestARefusalKeepsStocksMessageAndAddsTheFix(t *testing.T) {
	for message, fix := range map[string]string{
		"control plane returned an error: no such agent (code -32004)": "inflight agent list",
		"control plane returned an error: full (code -32005)":          "when a worker is free",
		"control-plane client is not connected":                        "its log says why",
		"unknown parent handle token":                                  "the socket that issued",
		"something new":                                                "",
	} {
		path := sockettest.Path(t)
		sockettest.Stock(t, path, func(wire.SocketRequest) wire.SocketReply { return wire.ErrorReply{Message: message} })
		_, err := Spawn(t.Context(), path, plainSpawn, false)
		first, rest, _ := strings.Cut(err.Error(), "\n")
		if first != message || !strings.Contains(rest, fix) || (fix == "") != (rest == "") {
			t.Errorf("got %q", err)
		}
	}
}

func TestAnOversizedRequestIsRefusedBeforeItIsSent(t *testing.T) {
	huge := plainSpawn
	huge.Prompt = strings.Repeat("\x01", wire.MaxFrameBytes/6)
	_, err := Spawn(t.Context(), serve(t, Options{}, echo).Path(), huge, true)
	testkit.Mentions(t, err, "invalid request: ", "limit is 1048576", "shorten the prompt")
}

func TestAnUnexpectedReplyIsAnError(t *testing.T) {
	_, err := Spawn(t.Context(), serve(t, Options{}, echo).Path(), plainSpawn, true)
	testkit.Mentions(t, err, `unexpected reply "running" to spawn`)
}

func TestAContextEndsACall(t *testing.T) {
	w := newWaits()
	ctx, giveUp := context.WithCancelCause(t.Context())
	go func() {
		<-w.entered
		giveUp(errors.New("no patience"))
	}()
	_, err := Call[wire.SocketReply](ctx, serve(t, Options{}, w.handle).Path(), wire.AwaitOp{})
	testkit.Mentions(t, err, "no patience")
	receive(t, w.left)
}

func TestASpawnGivesUpShortlyAfterItsDeadlineWithoutCancelling(t *testing.T) {
	w, brief := newWaits(), plainSpawn
	brief.DeadlineSecs = 1
	server := serve(t, Options{}, func(ctx context.Context, peer Peer, request wire.SocketRequest) (wire.SocketReply, error) {
		switch request.Op() {
		case wire.OpSpawn:
			return wire.SpawnedReply{}, nil
		case wire.OpCancel:
			t.Error("it cancelled")
		}
		return w.handle(ctx, peer, request)
	})
	_, err := Spawn(t.Context(), server.Path(), brief, false)
	testkit.Mentions(t, err, "timed out after 6s waiting for d, which was not cancelled", "inflight describe d")
}

func TestAWriteThatGetsNoReplyHasAnUnknownOutcome(t *testing.T) {
	for _, write := range []wire.SocketRequest{wire.ActOp{Act: wire.Act{Kind: wire.ActCancel}}, wire.SendOp{}, wire.CancelOp{}} {
		ctx, giveUp := context.WithCancel(t.Context())
		s := serve(t, Options{}, func(served context.Context, _ Peer, _ wire.SocketRequest) (wire.SocketReply, error) {
			giveUp()
			<-served.Done()
			return nil, served.Err()
		})
		if _, err := Call[wire.SocketReply](ctx, s.Path(), write); wire.CodeOf(err) != wire.CodeOutcomeUnknown {
			t.Errorf("%s: %v has the code %d", write.Op(), err, wire.CodeOf(err))
		}
	}
}

func TestAWriteIsNotSentIfTheRuntimeLeavesBeforeDescribingItself(t *testing.T) {
	server := serve(t, Options{}, echo)
	conn := testkit.Value(Dial(t.Context(), server.Path()))
	defer conn.Close()
	server.Close()
	if _, err := conn.Call(t.Context(), wire.ActOp{Act: wire.Act{Kind: wire.ActCancel}}); wire.CodeOf(err) != wire.CodeNotSent {
		t.Errorf("%v has the code %d", err, wire.CodeOf(err))
	}
}
