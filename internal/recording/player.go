package recording

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"sync"
	"time"

	"github.com/jonboulle/clockwork"

	"inflight/internal/wake"
	"inflight/model"
	"inflight/model/wire"
)

const (
	minSpeed = 1.0 / 16
	maxSpeed = 4096
	maxSteps = 1024 // asked for and not yet played
)

// Player is a [Source] that plays a recording. One goroutine calls Next; any may call the rest.
// The caller ticks its fleet with the Position of [Player.Playback] in place of the wall clock, and
// does not tick it while Seeking is set.
type Player struct {
	path   string
	file   *io.SectionReader
	header header
	start  time.Time
	clock  clockwork.Clock
	index  *index
	woken  wake.Signal
	closed <-chan struct{}
	close  func() error

	reader  *reader // only Next uses this and recent
	recent  checkpoint
	fleetMu sync.Mutex
	fleet   *model.Fleet // after every change that Next has given

	mu           sync.Mutex
	position     time.Time // in the recording, at the moment in since
	since        time.Time // by the wall clock
	nextChangeAt time.Time // the position must not pass this until Next has returned that change
	speed        float64
	paused       bool
	seeking      bool // the fleet has yet to be brought to the position
	steps        int
	jumps        int
	seekCount    int // counts the seeks, so that Next can tell when one has overtaken its work
}

// Open starts to play a file, at once: its index is built in the background. A nil clock is the real one.
func Open(path string, clock clockwork.Clock) (*Player, error) {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, fmt.Errorf("cannot replay %s: it is not a regular file, which seeking needs", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("cannot replay: %w", err)
	}
	var p *Player
	info, err := file.Stat()
	if err == nil {
		p, err = play(io.NewSectionReader(file, 0, info.Size()), file, clock, usualSpacing)
	}
	if err != nil {
		file.Close()
		return nil, fmt.Errorf("cannot replay %s: %w", path, err)
	}
	p.path = path
	return p, nil
}

func play(file *io.SectionReader, closer io.Closer, clock clockwork.Clock, limits spacing) (*Player, error) {
	h, begin, err := readHeader(file)
	if err != nil {
		return nil, err
	}
	if clock == nil {
		clock = clockwork.NewRealClock()
	}
	ctx, cancel := context.WithCancel(context.Background())
	p := &Player{
		file: file, header: h, start: begin.time, clock: clock, woken: wake.NewSignal(), closed: ctx.Done(),
		reader: newReader(file, begin), fleet: model.New(),
		position: begin.time, since: clock.Now(), nextChangeAt: begin.time, speed: 1,
	}
	p.index = newIndex(file, begin, p.woken.Notify)
	p.close = sync.OnceValue(func() error {
		cancel()
		p.woken.Notify()
		<-p.index.done
		return closer.Close()
	})
	go p.index.build(ctx, file, begin, limits)
	return p, nil
}

// Close stops the player. Next then returns an error.
func (p *Player) Close() error { return p.close() }

// Redacted reports whether the recording was made without its texts.
func (p *Player) Redacted() bool { return p.header.Redacted }

// Problem says where and why the recording ends early, as far as it has been read, or is nil.
func (p *Player) Problem() error {
	p.index.mu.Lock()
	defer p.index.mu.Unlock()
	cause := p.index.problem
	if cause == nil && p.index.cut {
		cause = errors.New("it is cut off")
	}
	if cause == nil {
		return nil
	}
	return fmt.Errorf("recording %s: %w; it plays up to there", p.path, cause)
}

// Playback returns where the replay stands. Marks grow, and End may be put right, while the file is indexed.
func (p *Player) Playback() model.Playback {
	p.mu.Lock()
	defer p.mu.Unlock()
	playback := model.Playback{Start: p.start, Position: p.positionLocked(), Paused: p.paused, Speed: p.speed, Seeking: p.seeking}
	p.index.describe(&playback)
	if playback.End.Before(playback.Position) {
		playback.End = playback.Position
	}
	return playback
}

// Pause stops or starts the clock. Playing from the end starts again from the beginning.
func (p *Player) Pause(paused bool) {
	p.control(func(end time.Time) {
		if p.paused && !paused && !p.position.Before(end) {
			p.seekLocked(p.start)
		}
		p.paused = paused
	})
}

// Step pauses, and plays one change.
func (p *Player) Step() {
	p.control(func(time.Time) { p.paused, p.steps = true, min(p.steps+1, maxSteps) })
}

// SetSpeed sets how many recorded seconds pass in a second, from 1/16 to 4096.
func (p *Player) SetSpeed(speed float64) {
	if !math.IsNaN(speed) {
		p.control(func(time.Time) { p.speed = min(max(speed, minSpeed), maxSpeed) })
	}
}

// Seek moves to a time within the recording. The fleet follows, as one change that restores it.
func (p *Player) Seek(to time.Time) {
	p.control(func(end time.Time) {
		p.steps, p.jumps = 0, 0
		p.seekLocked(latest(earliest(to, end), p.start))
	})
}

// NextAttention moves to the next time that something came to need attention, and pauses there.
// If there is none, it does nothing.
func (p *Player) NextAttention() { p.control(func(time.Time) { p.jumps = min(p.jumps+1, maxSteps) }) }

// Describe returns a row's detail as it was last recorded before the position.
func (p *Player) Describe(_ context.Context, ref wire.Ref) (wire.Detail, error) {
	p.fleetMu.Lock()
	defer p.fleetMu.Unlock()
	if detail, _ := p.fleet.Detail(ref); detail.Loaded {
		return detail.Detail, nil
	}
	return wire.Detail{}, errors.New("not in the recording, which has the details only of what was selected at the time")
}

// History is a hub's, and a recording has none.
func (p *Player) History(context.Context, wire.HistoryQuery) (wire.HistoryPage, error) {
	return wire.HistoryPage{}, errors.New("a recording has no history to search; use inflight history on its hub")
}

// Follow does nothing: the details are those that were followed at the time.
func (p *Player) Follow(wire.Ref) {}

// Redial does nothing: there is no hub.
func (p *Player) Redial() {}

// control changes the controls from this instant on.
func (p *Player) control(change func(end time.Time)) {
	var known model.Playback
	p.index.describe(&known)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.moveToLocked(p.positionLocked())
	change(known.End)
	p.woken.Notify()
}

func (p *Player) seekLocked(to time.Time) {
	p.moveToLocked(to.UTC())
	p.seeking = true
	p.seekCount++
}

func (p *Player) moveToLocked(at time.Time) { p.position, p.since = at, p.clock.Now() }

// targetLocked is where the clock has run to, whether or not the changes up to there have been given.
func (p *Player) targetLocked() time.Time {
	if p.paused || p.seeking {
		return p.position
	}
	return p.position.Add(scaled(p.clock.Since(p.since), p.speed))
}

func (p *Player) positionLocked() time.Time {
	return latest(p.position, earliest(p.targetLocked(), p.nextChangeAt))
}

func scaled(d time.Duration, by float64) time.Duration {
	return time.Duration(math.Ceil(min(float64(d)*by, math.MaxInt64/2)))
}

func earliest(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}

func latest(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
