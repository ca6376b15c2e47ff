package bintest

import "time"

// Usage is what a running process has used and holds.
type Usage struct {
	CPU         time.Duration // user and system, all threads
	RSS         int64         // bytes
	PeakRSS     int64
	Descriptors int
	Children    int // zombies included
}
