package load

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"inflight/internal/testkit"
	"inflight/internal/testkit/bintest"
)

var prompt = strings.Repeat("Run the tests and fix what fails. ", 8)

// plan bounds a burst of delegations: it ends at the count or the limit, whichever comes first.
type plan struct {
	count   int
	limit   time.Duration // 0 means the watchdog
	rate    int           // a second; 0 means as fast as they come back
	single  bool          // each waits for the result of the last; otherwise a window of them is on its way
	byLabel bool          // every worker matches; otherwise each is named in turn
}

// cost is what a burst took.
type cost struct {
	trips             int
	wall              time.Duration
	hubCPU, generator time.Duration
}

func (c cost) microsPerTrip() float64 { return c.hubCPU.Seconds() * 1e6 / float64(c.trips) }
func (c cost) perSecond() float64     { return float64(c.trips) / c.wall.Seconds() }

func usageOf(t testing.TB, pid int) bintest.Usage {
	t.Helper()
	usage, err := bintest.UsageOf(pid)
	testkit.Must(t, err)
	return usage
}

// cpuOf leaves out the rest of a process's usage, which is slow to read for 10,000 descriptors.
func cpuOf(t testing.TB, pid int) time.Duration {
	t.Helper()
	cpu, err := bintest.CPUOf(pid)
	testkit.Must(t, err)
	return cpu
}

// drive sends a burst and waits until all of it is through.
func (c *crowd) drive(p plan) cost {
	c.t.Helper()
	hubBefore, ownBefore, start := cpuOf(c.t, c.hub.PID()), cpuOf(c.t, os.Getpid()), time.Now()
	trips, err := c.send(context.Background(), p)
	testkit.Must(c.t, err)
	return cost{trips, time.Since(start), cpuOf(c.t, c.hub.PID()) - hubBefore, cpuOf(c.t, os.Getpid()) - ownBefore}
}

// send is drive for a goroutine in the background. It also ends, without an error, with stop.
func (c *crowd) send(stop context.Context, p plan) (trips int, err error) {
	if p.limit == 0 {
		p.limit = bintest.Watchdog
	}
	ctx, cancel := context.WithTimeoutCause(c.ctx, p.limit+bintest.Watchdog, errors.New("the hub stopped answering"))
	defer cancel()
	start := time.Now()
	deadline := start.Add(20 * time.Minute).UTC().Format(time.RFC3339)
	var params []byte
	for ; trips < p.count && time.Since(start) < p.limit && stop.Err() == nil; trips++ {
		if p.rate > 0 {
			time.Sleep(time.Until(start.Add(time.Duration(trips) * time.Second / time.Duration(p.rate))))
		}
		if err := c.takeRoom(ctx); err != nil {
			return trips, err
		}
		params = fmt.Appendf(params[:0], `{"delegation_id":"job-%d","prompt":"%[1]d. %s","deadline":"%s","target":`, c.sent, prompt, deadline)
		if p.byLabel {
			params = append(params, `{"labels":{"pool":"load"}}}`...)
		} else {
			params = fmt.Appendf(params, `{"name":"worker-%d"}}`, c.sent%c.workers)
		}
		c.peers[c.sent%primaries].call("cp/delegate", params)
		c.sent++
		if p.single {
			if err := c.settle(ctx); err != nil {
				return trips, err
			}
		}
	}
	return trips, c.settle(ctx)
}

func (c *crowd) takeRoom(ctx context.Context) error {
	select {
	case <-c.room:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// settle waits until nothing is on its way.
func (c *crowd) settle(ctx context.Context) error {
	for range window {
		if err := c.takeRoom(ctx); err != nil {
			return err
		}
	}
	for range window {
		c.room <- struct{}{}
	}
	return context.Cause(ctx)
}
