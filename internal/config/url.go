package config

import (
	"net/url"

	"inflight/internal/transport/hubclient"
)

// checkURL returns the URL that a client will dial.
func checkURL(d *document, where place, raw string) string {
	address, err := hubclient.HubURL(raw)
	if err != nil {
		d.fail(where, "%v", err)
	}
	return address
}

func inClearText(address string) bool {
	u, err := url.Parse(address)
	return err == nil && u.Scheme == "ws" && !hubclient.IsLoopback(u.Hostname())
}
