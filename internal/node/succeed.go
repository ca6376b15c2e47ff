package node

import (
	"os"

	"inflight/internal/statedir"
	"inflight/model/wire"
)

// instanceFile lies beside a runtime's socket while it runs. Only one process can hold a socket,
// so a runtime that finds the file knows that the one named in it has died, and tells the hub,
// which would otherwise wait out the whole grace for it.
type instanceFile struct {
	Version  int             `json:"version"`
	Instance wire.InstanceID `json:"instance_id"`
}

const instanceFileVersion = 1

func instancePath(socket string) string { return socket + ".instance" }

// claimSocket names this process in the file, and returns the one that died holding the socket, if any did.
func (n *Node) claimSocket() (dead wire.InstanceID) {
	err := statedir.Update(instancePath(n.Socket()), instanceFileVersion, func(old instanceFile) instanceFile {
		dead = old.Instance
		return instanceFile{instanceFileVersion, n.instance}
	})
	if err != nil {
		n.options.Log.Warn("if this runtime crashes, the hub will wait out the grace for its work", "cause", err)
	}
	return dead
}

// releaseSocket must come before the socket is closed, after which the file may be a successor's.
func (n *Node) releaseSocket() {
	_ = os.Remove(instancePath(n.Socket())) // one that is left names a process that has ended, which is true
}
