package guides

import (
	"os"
	"path/filepath"
	"testing"

	"inflight/internal/testkit"
	"inflight/internal/testkit/gittest"
)

func TestYourOwnAgent(t *testing.T) {
	t.Parallel()
	r := newReader(t)
	testkit.Must(t, os.Rename(gittest.New(t, map[string]string{"billing.py": billing}), filepath.Join(r.home, "shop")))
	r.follow("own-agent.md")
}
