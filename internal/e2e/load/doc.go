// Package load measures a v1 hub and the dashboard as real processes, and prints each figure beside its target.
//
//	go test ./internal/e2e/load -run '^$' -bench Scenario/hub -against /path/to/openab-cp
//
// It takes no address: load goes only to hubs that it starts itself, on loopback. Every burst is
// bounded in count and time, and a refusal or a lost connection fails the scenario. It needs Linux.
package load
