package sqlite

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"inflight/internal/testkit"
	"inflight/model/wire"
)

const victimEnv = "INFLIGHT_TEST_HISTORY_VICTIM"

// admitUntilKilled is the child process. It prints each admission, and whether it is committed.
func admitUntilKilled(t *testing.T, path string) {
	s := open(t, path, Options{})
	first := int(s.Resume().Admission(prod)) + 1
	s.Put(record(first, wire.StateRunning))
	held := record(first+1, wire.StateHeld)
	held.Request, held.Hold = "r1", &wire.Hold{Request: "r1"}
	s.Put(held)
	cancelled := record(first+2, wire.StateCancelled)
	cancelled.Stop = wire.StopRequested
	s.Put(cancelled)
	s.PutCordon(CordonKey{prod, "db-1", ""}, &wire.Actor{By: "prod/oncall"})
	for n := first + 3; n < first+20_000; n++ {
		s.Put(record(n, wire.StateCompleted))
		if n%700 == 0 {
			testkit.Must(t, s.Flush(t.Context()))
		}
		fmt.Println(n, n%700 == 0)
	}
	_, _ = os.Stdin.Read(make([]byte, 1))
}

// kill runs the child until it is past a commit, and kills it while it is busy with the next.
func kill(t *testing.T, path string) (committed, admitted int) {
	t.Helper()
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestAKilledHub")
	child.Env = append(os.Environ(), victimEnv+"="+path)
	_, err := child.StdinPipe()
	testkit.Must(t, err)
	out, err := child.StdoutPipe()
	testkit.Must(t, err)
	testkit.Must(t, child.Start())
	for lines := bufio.NewScanner(out); lines.Scan(); {
		var flushed bool
		if _, err := fmt.Sscan(lines.Text(), &admitted, &flushed); err != nil {
			t.Fatalf("the child said %q", lines.Text())
		}
		if flushed {
			committed = admitted
		} else if committed > 0 && admitted == committed+699 {
			_ = child.Process.Kill() // it may be dead already
		}
	}
	mentions(t, child.Wait(), "killed")
	return committed, admitted
}

func TestAKilledHubLeavesAWholeFile(t *testing.T) {
	if path := os.Getenv(victimEnv); path != "" {
		admitUntilKilled(t, path)
		return
	}
	path, first := tempPath(t), 1
	for range 3 {
		committed, admitted := kill(t, path)
		s := open(t, path, Options{})
		var verdict string
		testkit.Must(t, s.reader.QueryRow("PRAGMA integrity_check").Scan(&verdict))
		same(t, "ok", verdict)
		resume := s.Resume()
		same(t, 2, resume.Lost)
		same(t, map[CordonKey]wire.Actor{{prod, "db-1", ""}: {By: "prod/oncall"}}, resume.Cordons)
		if resume.Admission(prod) < wire.Admission(admitted) || resume.Admission("unwritten") < crashGap {
			t.Fatalf("admissions resume at %d, and %d was used", resume.Admission(prod), admitted)
		}
		for i, want := range []wire.State{wire.StateLost, wire.StateLost, wire.StateCancelled} {
			before := record(first+i, want)
			got, err := s.Get(t.Context(), prod, before.Ref)
			testkit.Must(t, err)
			same(t, true, slices.ContainsFunc(resume.Ended, func(d wire.Detail) bool { return cmp.Equal(d, got.Detail) }))
			same(t, before.Ledger, got.Ledger)
			if got.State != want || got.Ended.IsZero() || got.Hold != nil || got.Request != "" || (got.Stop == wire.StopUnconfirmed) != (i == 2) {
				t.Errorf("after the kill: %+v", got)
			}
		}
		kept := wire.HistoryQuery{Filter: fmt.Sprintf("admission:>=%d admission:<=%d", first, committed), Limit: maxLimit}
		same(t, committed-first+1, len(all(t, s, prod, kept).Delegations))
		same(t, nil, admissions(all(t, s, prod, wire.HistoryQuery{Filter: "is:live"})))
		first = int(resume.Admission(prod)) + 1
		testkit.Must(t, s.Close())
	}
}

// The clock here is synctest's, so this pins the pace of commits and not the speed of the disk.
func TestEveryPutIsCommittedWithinAQuarterOfASecond(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := open(t, tempPath(t), Options{})
		const every = 10 * time.Millisecond
		for n := 1; n <= 100; n++ { // a steady stream must not put the commit off
			s.Put(record(n, wire.StateCompleted))
			time.Sleep(every)
			synctest.Wait()
			var stored int
			testkit.Must(t, s.reader.QueryRow("SELECT count(*) FROM details").Scan(&stored))
			if behind := time.Duration(n-stored) * every; behind > 125*time.Millisecond {
				t.Fatalf("the file is %v behind, which leaves under half of 250 ms for the write", behind)
			}
		}
	})
}
