package link

import (
	"bytes"
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gorilla/websocket"
	"go.uber.org/goleak"

	"inflight/internal/testkit"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var roomy = Limits{MaxFrameBytes: 1000, MaxQueueBytes: 2000, WriteTimeout: time.Minute}

// connect runs serve on the hub's end, and closes done once that end is closed.
func connect(t *testing.T, limits Limits, serve func(*Link)) (client *websocket.Conn, done <-chan struct{}) {
	closed := make(chan struct{})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		defer close(closed)
		if l, err := Accept(w, r, func() Limits { return limits }); err == nil {
			defer l.Close()
			serve(l)
		}
	}))
	client, response, err := websocket.DefaultDialer.Dial("ws://"+server.Listener.Addr().String(), nil)
	testkit.Must(t, err)
	defer response.Body.Close()
	t.Cleanup(func() {
		_ = client.Close()
		<-closed
		server.Close()
	})
	return client, closed
}

func TestFramesOfEverySizeArriveInOrderAndThenTheReason(t *testing.T) {
	sizes := []int{0, 125, 126, 0xffff, 0x10000, 8 << 20, 1}
	client, _ := connect(t, roomy, func(l *Link) {
		for _, size := range sizes {
			l.Push(bytes.Repeat([]byte{'x'}, size))
		}
		l.End(websocket.CloseServiceRestart, "bye")
		l.Push([]byte("too late"))
	})
	for _, size := range sizes {
		if kind, message, err := client.ReadMessage(); err != nil || kind != websocket.TextMessage || len(message) != size {
			t.Fatalf("got %d bytes and %v, want %d", len(message), err, size)
		}
	}
	if _, _, err := client.ReadMessage(); !websocket.IsCloseError(err, websocket.CloseServiceRestart) {
		t.Fatalf("got %v, want the close frame", err)
	}
}

func TestAMessageOverTheLimitDropsTheSocketWithNoCloseFrame(t *testing.T) {
	client, _ := connect(t, roomy, func(l *Link) {
		if message, _, err := l.Read(); len(message) != 1000 {
			t.Errorf("at the limit: %d bytes, %v", len(message), err)
		}
		if _, _, err := l.Read(); !errors.Is(err, ErrTooLarge) {
			t.Errorf("over the limit: %v", err)
		}
	})
	for _, size := range []int{1000, 1001} {
		_ = client.WriteMessage(websocket.TextMessage, make([]byte, size))
	}
	if _, _, err := client.ReadMessage(); !websocket.IsCloseError(err, websocket.CloseAbnormalClosure) {
		t.Fatalf("got %v, want a bare end", err)
	}
}

func TestAPeerThatNeverReadsIsNotReadFromAndThenDropped(t *testing.T) {
	limits, most := roomy, 0
	limits.WriteTimeout = 200 * time.Millisecond
	answer := make([]byte, 10_000)
	client, done := connect(t, limits, func(l *Link) {
		for _, _, err := l.Read(); err == nil; _, _, err = l.Read() {
			l.Push(answer)
			most = max(most, l.Unsent())
		}
	})
	for client.WriteMessage(websocket.TextMessage, make([]byte, 500)) == nil { //nolint:revive // the write is the loop's work
	}
	if <-done; most > 2*replyHeadroom {
		t.Fatalf("the queue reached %d bytes", most)
	}
}

func TestAPingIsAnsweredAndACloseEchoed(t *testing.T) {
	client, _ := connect(t, roomy, func(l *Link) { _, _, _ = l.Read() })
	var pong string
	client.SetPongHandler(func(payload string) error { pong = payload; return nil })
	_ = client.WriteMessage(websocket.PingMessage, []byte("there?"))
	_ = client.WriteMessage(websocket.CloseMessage, websocket.FormatCloseMessage(websocket.CloseGoingAway, ""))
	if _, _, err := client.ReadMessage(); pong != "there?" || !websocket.IsCloseError(err, websocket.CloseGoingAway) {
		t.Fatalf("got the pong %q and then %v", pong, err)
	}
}

func TestTheWriteTimeoutIsForSilenceAndNotForAWholeMessage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ours, theirs := net.Pipe()
		const chunksRead = 5
		go func() {
			for range chunksRead {
				time.Sleep(roomy.WriteTimeout - time.Second) // on the bubble's clock
				_, _ = theirs.Read(make([]byte, chunkBytes))
			}
		}()
		s := &socket{Conn: ours, limits: func() Limits { return roomy }}
		if n, err := s.Write(make([]byte, 8*chunkBytes)); n != chunksRead*chunkBytes || !errors.Is(err, os.ErrDeadlineExceeded) {
			t.Fatalf("wrote %d bytes, and then %v", n, err)
		}
	})
}

func TestAClosingLinkWaitsForAPeerThatIsStillAnsweringButNotForEver(t *testing.T) {
	for answers, want := range map[int]time.Duration{0: time.Second, 3: 3100 * time.Millisecond, 1000: 4500 * time.Millisecond} {
		synctest.Test(t, func(t *testing.T) {
			ours, theirs := net.Pipe()
			limits := func() Limits { return roomy }
			l := &Link{queue: newQueue(limits), socket: &socket{Conn: ours, limits: limits}}
			go func() {
				for range answers {
					if _, err := theirs.Write([]byte("ok")); err != nil {
						return
					}
					time.Sleep(700 * time.Millisecond) // on the bubble's clock
				}
				_, _ = theirs.Write([]byte("ok"))
			}()
			began := time.Now()
			if l.Close(); time.Since(began) != want {
				t.Errorf("after %d answers it closed at %s, want %s", answers, time.Since(began), want)
			}
			time.Sleep(time.Second) // for the peer to notice
		})
	}
}
