package sqlite

import (
	"context"
	"os"
	"sync"
	"testing"

	"inflight/internal/hub/store"
	"inflight/internal/testkit"
	"inflight/internal/testkit/storetest"
	"inflight/model/wire"
)

func TestABackupOfABusyHubFinishesWholeAndPrivate(t *testing.T) {
	path, copied := tempPath(t), tempPath(t)
	s := open(t, path, store.Options{})
	commit(t, s, storetest.Completed(1, 2000)...)
	busy, stop := context.WithCancel(t.Context())
	var hub sync.WaitGroup
	hub.Go(func() {
		for n := 2001; busy.Err() == nil; n += 10 {
			if err := s.Commit(t.Context(), batchOf(storetest.Completed(n, n+9)...)); err != nil {
				t.Error(err)
			}
		}
	})
	err := Backup(t.Context(), path, copied)
	stop()
	hub.Wait()
	testkit.Must(t, err)
	storetest.Same(t, testkit.Value(os.Stat(copied)).Mode().Perm(), fileMode)
	mentions(t, Backup(t.Context(), path, copied), "exists")

	restored := open(t, copied, store.Options{})
	if rows := all(t, restored, prod, wire.HistoryQuery{View: wire.HistoryStats}).Stats[0].Ended; rows < 2000 || rows%10 != 0 {
		t.Errorf("the copy has %d rows", rows)
	}
	storetest.Same(t, admissions(all(t, restored, prod, wire.HistoryQuery{Filter: "id:job-1234"})), []int{1234})
}

func TestAFailedBackupLeavesNoFile(t *testing.T) {
	path, copied := tempPath(t), tempPath(t)
	testkit.Must(t, os.WriteFile(path, make([]byte, 4096), 0o600))
	mentions(t, Backup(t.Context(), path, copied), "corrupt")
	_, err := os.Stat(copied)
	storetest.Same(t, os.IsNotExist(err), true)
}
