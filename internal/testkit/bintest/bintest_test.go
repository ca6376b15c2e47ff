package bintest_test

import (
	"errors"
	"net"
	"strings"
	"testing"

	"inflight/internal/testkit"
	"inflight/internal/testkit/bintest"
)

func TestProcessKeepsItsLogAcrossRestarts(t *testing.T) {
	t.Setenv("INFLIGHT_KEY", "the caller's")
	fleet := bintest.New(t)
	p := fleet.Start("echo", "sh", "-c", `echo "$HOME$INFLIGHT_KEY"; exit 3`)
	p.Wait()
	p.Restart()
	if code := p.Wait(); code != 3 || p.Log() != strings.Repeat(fleet.Dir+"\n", 2) {
		t.Fatalf("exit %d, log %q", code, p.Log())
	}
}

func TestReservedAddressCanBeListenedOnAgain(t *testing.T) {
	address := bintest.New(t).ReserveAddress()
	if bintest.Healthy(address) {
		t.Fatal("healthy with no listener")
	}
	for range 2 {
		listener, err := net.Listen("tcp", address)
		testkit.Must(t, err)
		listener.Close()
	}
}

func TestUsageSeesAChild(t *testing.T) {
	p := bintest.New(t).Start("parent", "sh", "-c", "mkfifo gate; cat gate & exec 3>gate; wait")
	testkit.Eventually(t, "the child shows", func() bool {
		usage, err := bintest.UsageOf(p.PID())
		if errors.Is(err, errors.ErrUnsupported) {
			t.Skip(err)
		}
		return usage.Children == 1 && usage.Descriptors > 3 && usage.RSS > 0
	})
}
