package local

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"

	"inflight/internal/statedir"
	"inflight/model/wire"
)

const addressVersion = 1

// Directory is a working directory of "inflight up". Its files are in the user's state directory.
type Directory struct {
	Path    string // absolute, with no symbolic link
	History string // the hub's database
	address string // exists while a fleet runs, or after one was killed
}

// Address is what another process needs to reach a fleet. It never holds the operator's key: writes
// go through the socket, which can tell a person from an agent.
type Address struct {
	Version     int            `json:"version"`
	URL         string         `json:"url"`
	Namespace   wire.Namespace `json:"namespace"`
	ObserverKey string         `json:"observer_key"`
	Socket      string         `json:"socket"`
}

// DirectoryAt finds the files of a working directory. It creates nothing.
func DirectoryAt(path string) (Directory, error) {
	typed, err := filepath.Abs(path)
	if err != nil {
		return Directory{}, err
	}
	resolved, err := filepath.EvalSymlinks(typed)
	if err != nil {
		return Directory{}, err
	}
	d := Directory{Path: resolved, History: stateFile(resolved, ".db"), address: stateFile(resolved, ".json")}
	if d.History == "" {
		return d, errors.New("HOME is not set")
	}
	// The first release named a history after the path as the shell had it, links and all.
	if byLink := stateFile(typed, ".db"); exists(byLink) {
		d.History = byLink
	}
	return d, nil
}

func stateFile(dir, extension string) string {
	sum := sha256.Sum256([]byte(dir))
	return statedir.Path(fmt.Sprintf("up/%s-%x%s", wire.Clip(filepath.Base(dir), 64), sum[:4], extension))
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// HasHistory reports whether a fleet has ever run here.
func (d Directory) HasHistory() bool { return exists(d.History) }

// Running returns the address of the fleet that runs here now, if one does.
func (d Directory) Running() (address Address, running bool, err error) {
	address, err = statedir.Read[Address](d.address, addressVersion)
	if err != nil || address.Socket == "" {
		return Address{}, false, err
	}
	// A killed fleet leaves its file, and its port may since be another program's. Its socket cannot be.
	conn, err := net.Dial("unix", address.Socket)
	if err != nil {
		return Address{}, false, nil //nolint:nilerr // no one listens, which is the answer
	}
	return address, true, conn.Close()
}

// Address returns how to reach the fleet.
func (f *Fleet) Address() Address {
	return Address{addressVersion, f.Endpoint.URL, f.Namespace, string(f.Endpoint.Key), f.Socket(Operator)}
}

// Announce lets other processes find the fleet in d, until it closes. Only the fleet that has
// d.History open may call it, which keeps two from announcing at once.
func (f *Fleet) Announce(d Directory) error {
	_ = os.Remove(d.address) // whatever is there is stale, and Update would not replace a damaged file
	f.announcedAt = d.address
	return statedir.Update(d.address, addressVersion, func(Address) Address { return f.Address() })
}
