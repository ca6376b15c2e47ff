// Package sockettest gives tests a place for a socket, a raw client, and a stock runtime's socket.
package sockettest

import (
	"bufio"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"inflight/internal/testkit"
	"inflight/model/wire"
)

// Path returns a path in a private directory that is short enough for a socket on any system.
func Path(t testing.TB) string {
	t.Helper()
	dir, err := os.MkdirTemp("/tmp", "sock") //nolint:usetesting // t.TempDir can be too long
	testkit.Must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return filepath.Join(dir, "agent.sock")
}

// Client reads and writes lines as they are.
type Client struct {
	*net.UnixConn
	t     testing.TB
	lines *bufio.Reader
}

// Dial connects until the test ends.
func Dial(t testing.TB, path string) *Client {
	t.Helper()
	conn, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: path, Net: "unix"})
	testkit.Must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(testkit.Watchdog))
	return &Client{conn, t, bufio.NewReader(conn)}
}

// Send writes text. A failure shows in what [Client.Line] then returns.
func (c *Client) Send(text string) { _, _ = io.WriteString(c, text) }

// Line returns the next line without its newline, or "" when the connection has closed.
func (c *Client) Line() string {
	c.t.Helper()
	line, err := c.lines.ReadString('\n')
	if os.IsTimeout(err) {
		c.t.Fatal("no line from the socket")
	}
	return strings.TrimSuffix(line, "\n")
}

// Ask sends a line and returns the reply.
func (c *Client) Ask(line string) string {
	c.t.Helper()
	c.Send(line + "\n")
	return c.Line()
}

// Stock serves v1's five ops at path with answer, and refuses the others as a stock runtime does.
// The requests that answer gets keep any additions, so that a test can see that none was sent.
func Stock(t testing.TB, path string, answer func(wire.SocketRequest) wire.SocketReply) (stop func()) {
	t.Helper()
	listener, err := net.Listen("unix", path)
	testkit.Must(t, err)
	var tasks sync.WaitGroup
	tasks.Go(func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			tasks.Go(func() { serveStock(conn, answer) })
		}
	})
	stop = func() {
		_ = listener.Close()
		tasks.Wait()
	}
	t.Cleanup(stop)
	return stop
}

func serveStock(conn net.Conn, answer func(wire.SocketRequest) wire.SocketReply) {
	defer conn.Close()
	lines := bufio.NewScanner(conn)
	lines.Buffer(nil, wire.MaxFrameBytes+1)
	for lines.Scan() {
		var reply wire.SocketReply = wire.ErrorReply{Message: "malformed request: unknown variant"}
		switch request, _ := wire.ParseSocketRequest(lines.Bytes()); request.(type) {
		case wire.SpawnOp, wire.AwaitOp, wire.CheckOp, wire.CancelOp, wire.ListAgentsOp:
			reply = answer(request)
		}
		line, _ := wire.EncodeSocketReply(reply)
		_, _ = conn.Write(append(line, '\n'))
	}
}
