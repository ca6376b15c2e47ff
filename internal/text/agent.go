package text

import (
	"fmt"

	"inflight/model/wire"
)

// NotEnforced warns that an agent cannot be held to a worker's setting.
func NotEnforced(setting wire.Permissions) string {
	return fmt.Sprintf("permissions = %q is not enforced: the agent may edit files and run commands without asking", setting)
}
