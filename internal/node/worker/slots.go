package worker

import (
	"slices"
	"sync"
)

// slots counts agents from before they start until their teardown ends, across hub sessions.
// Waiters are served in order. Its ceiling can change, which a semaphore's cannot.
type slots struct {
	mu      sync.Mutex
	ceiling int
	taken   int
	waiting []chan struct{}
}

func (s *slots) resize(ceiling int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ceiling = ceiling
	s.grantLocked()
}

// request joins the line. The ticket is closed when it holds a slot, and must be given back either way.
func (s *slots) request() (ticket chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	ticket = make(chan struct{})
	s.waiting = append(s.waiting, ticket)
	s.grantLocked()
	return ticket
}

func (s *slots) giveBack(ticket chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if i := slices.Index(s.waiting, ticket); i >= 0 {
		s.waiting = slices.Delete(s.waiting, i, i+1)
	} else {
		s.taken--
	}
	s.grantLocked()
}

func (s *slots) grantLocked() {
	for ; len(s.waiting) > 0 && s.taken < s.ceiling; s.taken++ {
		close(s.waiting[0])
		s.waiting = slices.Delete(s.waiting, 0, 1)
	}
}
