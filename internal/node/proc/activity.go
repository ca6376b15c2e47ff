package proc

import (
	"time"

	"inflight/model/wire"
)

// An agent that only waits still runs its timers. It is busy when it uses more of a core than this.
const busyShare = 0.1

// work is what one process has done since it started.
type work struct {
	cpu     time.Duration
	ioBytes uint64
}

// Meter tells whether a program's process tree is working. It is for one goroutine.
type Meter struct {
	root     int
	resident map[int]work // the processes that were there before the work began
	last     map[int]work
	lastAt   time.Time
}

// Meter takes the processes that run now for the program itself, and later ones for its commands.
func (p *Process) Meter() *Meter {
	resident := sampleTree(p.pid)
	return &Meter{root: p.pid, resident: resident, last: resident, lastAt: time.Now()}
}

// Read says what the tree did since the last reading. It is empty where the system does not tell.
func (m *Meter) Read() wire.ProcessState {
	now, at := sampleTree(m.root), time.Now()
	state := compare(m.resident, m.last, now, at.Sub(m.lastAt))
	m.last, m.lastAt = now, at
	return state
}

func compare(resident, before, after map[int]work, elapsed time.Duration) wire.ProcessState {
	if len(after) == 0 {
		return ""
	}
	if len(after) != len(before) {
		return wire.ProcessesBusy
	}
	var cpu time.Duration
	for pid, now := range after {
		earlier, known := before[pid]
		_, isResident := resident[pid]
		// A command is busy if it started, or read or wrote anything at all.
		if !known || !isResident && now.ioBytes != earlier.ioBytes {
			return wire.ProcessesBusy
		}
		cpu += now.cpu - earlier.cpu
	}
	if cpu.Seconds() > busyShare*elapsed.Seconds() {
		return wire.ProcessesBusy
	}
	return wire.ProcessesIdle
}
