package load

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"inflight/internal/testkit"
	"inflight/internal/testkit/ptytest"
)

const (
	eventsPerTrip = 2 // a request and an ending
	stormRate     = 10_000
	memoryEvents  = 5_000_000
)

// busyFleet keeps each delegation open while 4,096 others start, so that the hub cannot conflate
// its request and its ending into one change.
func (m meter) busyFleet() *crowd {
	return gather(m, setup{command: m.hub, workers: m.size(1000), live: m.size(4096), dashboard: true})
}

// openDashboard starts the real binary in a 200x50 terminal. Times read from that terminal
// include its emulator's work.
func (m meter) openDashboard(c *crowd) (screen *ptytest.Terminal, started time.Time) {
	command := c.fleet.Command(c.hub.ObserverFlags(dashboardName)...)
	started = time.Now()
	return ptytest.Start(m, command, ptytest.Options{Width: 200, Height: 50}), started
}

var liveCount = regexp.MustCompile(`● live.* running ([\d,]+)`)

// awaitAll returns once the header counts every live delegation and the frame is drawn to its foot.
func (c *crowd) awaitAll(screen *ptytest.Terminal) {
	screen.Until(fmt.Sprintf("%d live delegations", c.live), func(text string) bool {
		count := liveCount.FindStringSubmatch(text)
		return count != nil && strings.ReplaceAll(count[1], ",", "") == fmt.Sprint(c.live) && overviewIsDrawn(text)
	})
}

// The overview ends in two boxes side by side, and no other view does.
func overviewIsDrawn(text string) bool { return strings.Contains(text, "╯╰") }

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1e3 }

func (m meter) dashboardStart() {
	c := m.busyFleet()
	var first, full []time.Duration
	for range m.repeats(9) {
		screen, started := m.openDashboard(c)
		screen.See("inflight", "quit")
		first = append(first, time.Since(started))
		c.awaitAll(screen)
		full = append(full, time.Since(started))
		screen.Type("q")
		screen.ExitCode()
	}
	m.report(figure{what: "start to first frame, median", value: median(first, milliseconds), unit: "ms", atMost: 100})
	m.report(figure{what: "start to first frame, slowest", value: milliseconds(quantile(first, 1)), unit: "ms"})
	m.report(figure{what: "start to a full screen, median", value: median(full, milliseconds), unit: "ms", atMost: 500})
	m.report(figure{what: "start to a full screen, slowest", value: milliseconds(quantile(full, 1)), unit: "ms"})
}

// dashboardKeys times keys that change the whole screen, from the write to the frame's last box.
func (m meter) dashboardKeys() {
	m.Setenv("INFLIGHT_LOG", "debug") // for [crowd.reconnects]
	c := m.busyFleet()
	screen, _ := m.openDashboard(c)
	c.awaitAll(screen)

	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	var storm errgroup.Group
	var trips int
	storm.Go(func() (err error) {
		trips, err = c.send(ctx, plan{count: 1_000_000, limit: 3 * time.Minute, rate: stormRate / eventsPerTrip})
		return err
	})
	pid, random := screen.Process().Pid, rand.New(rand.NewPCG(1, 1))
	start, cpuBefore := time.Now(), cpuOf(m, pid)
	var waits []time.Duration
	for i := range 1 + m.count(500) {
		time.Sleep(time.Duration(random.IntN(20_000)) * time.Microsecond) // out of step with the frame rate
		overview, pressed := i%2 == 1, time.Now()
		screen.Type(map[bool]string{true: "1", false: "3"}[overview])
		screen.Until("the other view", func(text string) bool { return overviewIsDrawn(text) == overview })
		waits = append(waits, time.Since(pressed))
	}
	took, cpu := time.Since(start), cpuOf(m, pid)-cpuBefore
	if stop(); storm.Wait() != nil {
		m.Fatal(storm.Wait())
	}
	m.report(figure{what: "events sent", value: float64(trips*eventsPerTrip) / took.Seconds(), unit: "events/s", atLeast: 0.99 * stormRate})
	m.report(figure{what: "connections; it is spared events between two", value: float64(1 + c.reconnects()), unit: "times", atMost: 1})
	m.report(figure{what: "dashboard CPU", value: 100 * cpu.Seconds() / took.Seconds(), unit: "%core"})
	m.report(figure{what: "key to frame, median", value: median(waits, milliseconds), unit: "ms"})
	m.report(figure{what: "key to frame, p99", value: milliseconds(quantile(waits, 0.99)), unit: "ms", atMost: 50})
}

// dashboardIdle measures the dashboard over the same while as an empty Bubble Tea program, and as
// one that shows a still copy of its screen. When an update leaves the frame as it was, Bubble Tea
// copies that frame on every tick from then on, so the still copy shows what that costs with no other work.
func (m meter) dashboardIdle() {
	c := gather(m, setup{command: m.hub, workers: m.size(200), dashboard: true})
	screen, _ := m.openDashboard(c)
	c.awaitAll(screen)
	programs := []*ptytest.Terminal{screen, m.openEmptyProgram("inflight"), m.openEmptyProgram(screen.Screen())}
	time.Sleep(m.span(time.Second))
	used := func() (seconds []float64) {
		for _, program := range programs {
			seconds = append(seconds, cpuOf(m, program.Process().Pid).Seconds())
		}
		return seconds
	}
	start, before := time.Now(), used()
	time.Sleep(m.span(2 * heartbeatInterval))
	shares := used()
	for i, name := range []string{"dashboard", "an empty program's", "a still copy's"} {
		shares[i] = 100 * (shares[i] - before[i]) / time.Since(start).Seconds()
		m.report(figure{what: name + " CPU", value: shares[i], unit: "%core"})
	}
	m.report(figure{what: "dashboard over the empty program", value: shares[0] / shares[1], unit: "times", atMost: 1.25})
	m.report(figure{what: "dashboard over the still copy", value: shares[0] / shares[2], unit: "times"})
}

// openEmptyProgram returns once the program has painted view, and has been sent a key that changes nothing.
func (m meter) openEmptyProgram(view string) *ptytest.Terminal {
	dir, err := os.MkdirTemp("", "inflight-empty")
	testkit.Must(m, err)
	m.Cleanup(func() { _ = os.RemoveAll(dir) })
	if out, err := exec.Command("go", "build", "-o", dir, "inflight/internal/e2e/load/empty").CombinedOutput(); err != nil {
		m.Fatalf("%v: %s", err, out)
	}
	screen := ptytest.Start(m, exec.Command(filepath.Join(dir, "empty"), view), ptytest.Options{Width: 200, Height: 50})
	screen.See("inflight")
	screen.Type("x")
	return screen
}

// dashboardMemory compares peaks, since RSS rises and falls with each collection.
func (m meter) dashboardMemory() {
	const parts, samplesPerPart = 5, 20
	m.Setenv("INFLIGHT_LOG", "debug") // for [crowd.reconnects]
	c := m.busyFleet()
	screen, _ := m.openDashboard(c)
	c.awaitAll(screen)
	pid := screen.Process().Pid
	m.report(figure{what: "RSS once loaded", value: megabytes(usageOf(m, pid).RSS), unit: "MB", atMost: 100})

	events, start := 0, time.Now()
	peaks := make([]float64, parts)
	burst := plan{count: m.count(memoryEvents / eventsPerTrip / parts / samplesPerPart), limit: m.span(4 * time.Second)}
	for part := range peaks {
		for range samplesPerPart {
			events += c.drive(burst).trips * eventsPerTrip
			peaks[part] = max(peaks[part], megabytes(usageOf(m, pid).RSS))
		}
		m.report(figure{what: fmt.Sprintf("highest RSS in part %d of %d", part+1, parts), value: peaks[part], unit: "MB"})
	}
	c.awaitAll(screen)
	m.report(figure{what: "events sent", value: float64(events), unit: "events", atLeast: float64(m.count(memoryEvents))})
	m.report(figure{what: "rate", value: float64(events) / time.Since(start).Seconds(), unit: "events/s"})
	m.report(figure{what: "reconnects, as when the dashboard lags", value: float64(c.reconnects()), unit: "times"})
	m.report(figure{what: "peak RSS", value: megabytes(usageOf(m, pid).PeakRSS), unit: "MB", atMost: 100})
	m.report(figure{what: "last part over the second", value: peaks[parts-1] / peaks[1], unit: "times", atMost: 1.1})
}

func megabytes(bytes int64) float64 { return float64(bytes) / 1e6 }

// reconnects counts resyncs, during each of which the dashboard was spared some events.
func (c *crowd) reconnects() int {
	return max(0, strings.Count(c.hub.Log(), "msg=registered agent=test/"+dashboardName)-1)
}
