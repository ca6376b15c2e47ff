package bintest

// Usage is what a running process holds.
type Usage struct {
	RSS         int64 // bytes
	PeakRSS     int64
	Descriptors int
	Children    int // zombies included
}
