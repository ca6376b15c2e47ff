package supervisor

import (
	"os"
	"os/exec"
	"slices"
	"testing"

	"inflight/internal/testkit"
)

// Most kernels list a task's children, so nothing else reaches the scan.
func TestScanFindsAChild(t *testing.T) {
	child := exec.Command("sleep", "600")
	testkit.Must(t, child.Start())
	found := scannedChildren()(os.Getpid())
	_ = child.Process.Kill()
	_ = child.Wait()
	if !slices.Equal(found, []int{child.Process.Pid}) {
		t.Errorf("found %v, want %d", found, child.Process.Pid)
	}
}
