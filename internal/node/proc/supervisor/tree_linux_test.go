package supervisor

import (
	"os"
	"os/exec"
	"slices"
	"testing"
)

// Most kernels list a task's children, so nothing else reaches the scan.
func TestScanFindsAChild(t *testing.T) {
	child := exec.Command("sleep", "600")
	if err := child.Start(); err != nil {
		t.Fatal(err)
	}
	found := scannedChildren()(os.Getpid())
	_ = child.Process.Kill()
	_ = child.Wait()
	if !slices.Equal(found, []int{child.Process.Pid}) {
		t.Errorf("found %v, want %d", found, child.Process.Pid)
	}
}
