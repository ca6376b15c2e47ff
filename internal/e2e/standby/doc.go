// Package standby tests two hubs on one PostgreSQL, as processes, and times a takeover.
//
//	go test -tags postgres ./internal/e2e/standby
//	go test -tags postgres ./internal/e2e/standby -run '^$' -bench . -benchtime 5x
package standby
