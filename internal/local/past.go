package local

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"inflight/internal/hub/store/sqlite"
)

// StartOnCopy starts a fleet on a private copy of the history that its plan names. A reader of a
// fleet that has quit thus changes nothing, and never keeps the next fleet from opening the file.
func StartOnCopy(ctx context.Context, plan Plan) (*Fleet, error) {
	dir, err := socketDir()
	if err != nil {
		return nil, err
	}
	original := plan.Hub.History.Path
	plan.Hub.History.Path = filepath.Join(dir, "history.db")
	if err := sqlite.Backup(ctx, original, plan.Hub.History.Path); err != nil {
		_ = os.RemoveAll(dir)
		return nil, fmt.Errorf("cannot read the history in %s: %w", original, err)
	}
	return startIn(ctx, dir, plan)
}
