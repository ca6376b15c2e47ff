module inflight/internal/e2e/river

go 1.26.8

require (
	github.com/riverqueue/river v0.51.2
	github.com/riverqueue/river/riverdriver/riverpgxv5 v0.51.2
	inflight v0.0.0
)

replace inflight => ../../..
