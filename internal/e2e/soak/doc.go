// Package soak runs a fleet of real processes through two storms of faults.
//
// In the first, runtimes are killed, stopped and cut off for longer than the hub's grace, which may
// end their work. In the second, and much the longer, links are cut and stalled, processes are
// frozen, and the hub is killed, all for less than the grace: there every delegation must end as
// its prompt said, and its initiator must hear of it.
//
// In both, no agent starts twice or without a record; every admitted delegation ends exactly once;
// initiators, observers and history agree on how; the dashboard's model equals the hub's state at the
// end; and goroutines, descriptors and child processes return to where they began.
//
// Under the build tag postgres, a second fleet has two hubs on one PostgreSQL. The active hub is
// killed, frozen and cut off from the database, and the database crashes. No work may be lost there
// either, and the database itself checks that only the holder of the store writes.
//
// The seed fixes the work and the order of faults; the scheduler decides the rest. It needs Linux.
//
//	go test ./internal/e2e/soak                                          # each fault once
//	go test ./internal/e2e/soak -v -timeout 0 -delegations 100000 -seed 7
//	go test ./internal/e2e/soak -v -timeout 0 -tags postgres -run PostgreSQL -delegations 20000
package soak
