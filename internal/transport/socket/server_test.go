package socket

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jonboulle/clockwork"
	"go.uber.org/goleak"

	"inflight/internal/testkit"
	"inflight/internal/testkit/sockettest"
	"inflight/model/wire"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// echo answers check with the handle that it was given.
func echo(_ context.Context, _ Peer, request wire.SocketRequest) (wire.SocketReply, error) {
	check, _ := request.(wire.CheckOp)
	return wire.RunningReply{AssignedTo: wire.AgentID(check.Handle)}, nil
}

func checkOf(handle string) string { return `{"op":"check","handle":"` + handle + `"}` }
func echoOf(handle string) string  { return `{"kind":"running","assigned_to":"` + handle + `"}` }

const awaitLine = `{"op":"await","handle":"h"}` + "\n"

func serve(t testing.TB, options Options, handle Handler) *Server {
	server, err := Listen(sockettest.Path(t), options)
	testkit.Must(t, err)
	t.Cleanup(server.Close)
	server.Serve(handle)
	return server
}

// waits holds each await until the test releases it or its context ends.
type waits struct{ entered, release, left chan struct{} }

func newWaits() waits {
	return waits{make(chan struct{}, 2*maxConnections), make(chan struct{}), make(chan struct{}, 2*maxConnections)}
}

func (w waits) handle(ctx context.Context, peer Peer, request wire.SocketRequest) (wire.SocketReply, error) {
	if request.Op() != wire.OpAwait {
		return echo(ctx, peer, request)
	}
	w.entered <- struct{}{}
	select {
	case <-w.release:
		return wire.CancelledReply{}, nil
	case <-ctx.Done():
		w.left <- struct{}{}
		return nil, errors.New("left")
	}
}

func receive(t *testing.T, from <-chan struct{}) {
	t.Helper()
	select {
	case <-from:
	case <-time.After(testkit.Watchdog):
		t.Fatal("nothing happened")
	}
}

func wantLines(t *testing.T, client *sockettest.Client, lines ...string) {
	t.Helper()
	for _, want := range lines {
		if got := client.Line(); got != want {
			t.Fatalf("got %.200q, want %.200q", got, want)
		}
	}
}

func TestFraming(t *testing.T) {
	client := sockettest.Dial(t, serve(t, Options{}, echo).Path())
	client.Send(checkOf("a") + "\r\n\n \t\r\n" + `{"later":[1],"handle":"b","op":"check"}` + "\n" + checkOf("c"))
	testkit.Must(t, client.CloseWrite())
	wantLines(t, client, echoOf("a"), echoOf("b"), echoOf("c"), "")
}

func TestAMalformedRequestLeavesTheConnectionUsable(t *testing.T) {
	client := sockettest.Dial(t, serve(t, Options{}, echo).Path())
	for _, line := range []string{
		`{"op":"watch"}`, `{"op":`, `[]`, `{}`, `{"op":7}`, `{"op":"check"}`, `{"op":"check","handle":7}`, checkOf("a") + checkOf("b"),
		`{"op":"spawn","delegation_id":"d","target":{"name":"w"},"prompt":"p"}`,
		`{"op":"spawn","delegation_id":"d","target":{"name":"w"},"prompt":"p","deadline_secs":-1}`,
		`{"op":"check","handle":"h","x":` + strings.Repeat("[", 500_000),
	} {
		if got := client.Ask(line); !strings.HasPrefix(got, `{"kind":"error","message":"malformed request: `) {
			t.Errorf("%.80s: got %.200s", line, got)
		}
	}
	client.Send(`{"op":"cancel","handle":"h"}` + "\n" + checkOf("a") + "\n")
	wantLines(t, client, "{\"kind\":\"error\",\"message\":\"malformed request: missing field `reason`\"}", echoOf("a"))
}

func TestLinesPastTheCapOrNotUTF8CloseWithoutAReply(t *testing.T) {
	path := serve(t, Options{}, echo).Path()
	longest := checkOf("a") + strings.Repeat(" ", wire.MaxFrameBytes-len(checkOf("a")))
	for line, want := range map[string]string{longest: echoOf("a"), longest + " ": "", checkOf("\xff"): ""} {
		if got := sockettest.Dial(t, path).Ask(line); got != want {
			t.Errorf("%d bytes: got %q, want %q", len(line), got, want)
		}
	}
}

func TestAReplyPastTheCapBecomesAnError(t *testing.T) {
	client := sockettest.Dial(t, serve(t, Options{}, echo).Path())
	if got := client.Ask(checkOf(strings.Repeat("h", wire.MaxFrameBytes-len(checkOf(""))))); !strings.Contains(got, "limit is 1048576") {
		t.Fatalf("got %.200s", got)
	}
}

func TestAnAwaitHoldsOnlyItsOwnConnectionEvenWhenHalfClosed(t *testing.T) {
	w := newWaits()
	path := serve(t, Options{}, w.handle).Path()
	first, second := sockettest.Dial(t, path), sockettest.Dial(t, path)
	first.Send(awaitLine + checkOf("behind") + "\n")
	testkit.Must(t, first.CloseWrite())
	receive(t, w.entered)
	second.Send(checkOf("beside") + "\n")
	wantLines(t, second, echoOf("beside"))
	close(w.release)
	wantLines(t, first, `{"kind":"cancelled"}`, echoOf("behind"), "")
}

func TestAClientThatLeavesEndsItsWait(t *testing.T) {
	w := newWaits()
	path := serve(t, Options{}, w.handle).Path()
	for _, halfFirst := range []bool{false, true} {
		client := sockettest.Dial(t, path)
		client.Send(awaitLine)
		if halfFirst {
			testkit.Must(t, client.CloseWrite())
		}
		receive(t, w.entered)
		testkit.Must(t, client.Close())
		receive(t, w.left)
	}
}

func TestAFloodPastTheCapIsToldWhyAndTakesNoSlot(t *testing.T) {
	path := serve(t, Options{}, echo).Path()
	var admitted []*sockettest.Client
	for range maxConnections {
		admitted = append(admitted, sockettest.Dial(t, path))
		admitted[len(admitted)-1].Ask(checkOf("a"))
	}
	for range 10 * maxRefusals { // none of them closes
		wantLines(t, sockettest.Dial(t, path), `{"kind":"error","message":"too many connections: the socket serves 64 at once"}`, "")
	}
	_, err := Discover(t.Context(), path)
	testkit.Mentions(t, err, "too many connections", "Fix: ")

	testkit.Must(t, admitted[0].CloseWrite())
	wantLines(t, admitted[0], "")
	_, err = Discover(t.Context(), path)
	testkit.Must(t, err)
}

func TestWaitersAreBoundedApartAndKeepNobodyOut(t *testing.T) {
	const room = maxConnections + 10
	server, err := Listen(sockettest.Path(t), Options{})
	testkit.Must(t, err)
	t.Cleanup(server.Close)
	w := newWaits()
	server.waiters = make(chan struct{}, room)
	server.Serve(w.handle)
	var waiting []*sockettest.Client
	for i := range room {
		waiting = append(waiting, sockettest.Dial(t, server.Path()))
		waiting[i].Send(awaitLine)
		receive(t, w.entered)
	}
	_, err = Call[wire.SocketReply](t.Context(), server.Path(), wire.AwaitOp{Handle: "h"})
	testkit.Mentions(t, err, "too many connections: 74 are already waiting", "Fix: the work goes on")
	_, err = Call[wire.SocketReply](t.Context(), server.Path(), wire.CancelOp{Handle: "h"})
	testkit.Must(t, err)

	close(w.release)
	for _, client := range waiting {
		client.Send(awaitLine) // a second one takes no second place
		wantLines(t, client, `{"kind":"cancelled"}`, `{"kind":"cancelled"}`)
	}
	server.Close()
	if held := len(server.slots) + len(server.waiters); held != 0 {
		t.Fatalf("%d places are still held", held)
	}
}

func TestIdleConnectionsCloseButAwaitsDoNot(t *testing.T) {
	clock, w := clockwork.NewFakeClock(), newWaits()
	path := serve(t, Options{Clock: clock}, w.handle).Path()
	waiting := sockettest.Dial(t, path)
	waiting.Send(awaitLine)
	receive(t, w.entered)
	idle := sockettest.Dial(t, path)
	idle.Send(`{"op":`)
	testkit.Must(t, clock.BlockUntilContext(t.Context(), 1))
	clock.Advance(idleTimeout)
	wantLines(t, idle, "")
	close(w.release)
	wantLines(t, waiting, `{"kind":"cancelled"}`)
}

func TestAClientThatDoesNotReadIsDropped(t *testing.T) {
	clock, answered := clockwork.NewFakeClock(), make(chan struct{})
	server := serve(t, Options{Clock: clock}, func(context.Context, Peer, wire.SocketRequest) (wire.SocketReply, error) {
		close(answered)
		return nil, errors.New(strings.Repeat("x", wire.MaxFrameBytes-100)) // more than the kernel buffers
	})
	client := sockettest.Dial(t, server.Path())
	client.Send(checkOf("a") + "\n")
	receive(t, answered)
	testkit.Must(t, clock.BlockUntilContext(t.Context(), 1))
	clock.Advance(writeTimeout)
	for len(server.slots) > 0 {
		runtime.Gosched()
	}
	if strings.HasSuffix(client.Line(), "}") {
		t.Skip("this kernel buffered the whole reply")
	}
}

func TestAPanicEndsOnlyItsConnection(t *testing.T) {
	path := serve(t, Options{}, func(context.Context, Peer, wire.SocketRequest) (wire.SocketReply, error) { panic("bug") }).Path()
	if got := sockettest.Dial(t, path).Ask(checkOf("a")); got != "" {
		t.Fatalf("got %s", got)
	}
	_, err := Discover(t.Context(), path)
	testkit.Must(t, err)
}

func TestCloseAnswersThoseWhoWait(t *testing.T) {
	w := newWaits()
	server := serve(t, Options{}, w.handle)
	idle, waiting := sockettest.Dial(t, server.Path()), sockettest.Dial(t, server.Path())
	waiting.Send(awaitLine + checkOf("behind") + "\n")
	receive(t, w.entered)
	server.Close()
	wantLines(t, waiting, `{"kind":"error","message":"left"}`, echoOf("behind"), "")
	wantLines(t, idle, "")
}

func TestThePeerComesFromTheKernel(t *testing.T) {
	server := serve(t, Options{}, func(_ context.Context, peer Peer, _ wire.SocketRequest) (wire.SocketReply, error) {
		return nil, fmt.Errorf("%d %d", peer.PID, peer.UID)
	})
	_, err := Call[wire.SocketReply](t.Context(), server.Path(), wire.InfoOp{})
	testkit.Mentions(t, err, fmt.Sprintf("%d %d", os.Getpid(), os.Geteuid()))
	if root, nobody := (Peer{}).User(), (Peer{UID: 1234567}).User(); root != "root" || nobody != "uid 1234567" {
		t.Errorf("got %q and %q", root, nobody)
	}
}

func FuzzAnswer(f *testing.F) {
	for _, seed := range []string{checkOf("a"), `{"op":"discover"}`, `{"op":"act","act":"x\n"}`, `{"op":"spawn","target":{"labels":{"a":null}}}`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, line []byte) {
		reply := encodeReply(answer(t.Context(), Peer{}, line, echo))
		if _, err := wire.ParseSocketReply(reply); err != nil || strings.Index(string(reply), "\n") != len(reply)-1 {
			t.Fatalf("%q is not one reply line: %v", reply, err)
		}
	})
}

func BenchmarkRoundTrip(b *testing.B) {
	conn, err := Dial(b.Context(), serve(b, Options{}, echo).Path())
	testkit.Must(b, err)
	defer conn.Close()
	b.ReportAllocs()
	for b.Loop() {
		_, err := conn.Call(b.Context(), wire.CheckOp{Handle: "h"})
		testkit.Must(b, err)
	}
}

func TestClientsThatComeStraightBackAreNotCountedTwice(t *testing.T) {
	const clients = maxConnections - 8
	var together sync.WaitGroup
	server := serve(t, Options{}, func(_ context.Context, _ Peer, request wire.SocketRequest) (wire.SocketReply, error) {
		if request.Op() == wire.OpCheck { // answered all at once, as the spawns of one commit are
			together.Done()
			together.Wait()
		}
		return wire.RunningReply{}, nil
	})
	for round := 0; round < 40 && !t.Failed(); round++ {
		testkit.Eventually(t, "the last round has left", func() bool { return len(server.slots) == 0 })
		together.Add(clients)
		var all sync.WaitGroup
		for range clients {
			all.Go(func() {
				for _, request := range []wire.SocketRequest{wire.CheckOp{}, wire.InfoOp{}} {
					if _, err := Call[wire.SocketReply](t.Context(), server.Path(), request); err != nil {
						t.Error(err)
					}
				}
			})
		}
		all.Wait()
	}
}
