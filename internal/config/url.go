package config

import (
	"strings"

	"inflight/internal/transport/hubclient"
)

// checkURL returns the URL, or the URLs with commas between them, that a client will dial.
func checkURL(d *document, where place, raw string) string {
	address, err := hubclient.HubURL(raw)
	if err != nil {
		d.fail(where, "%v", err)
	}
	return address
}

// commaList lets a field tagged `list:"commas"` be written as a list too. It returns the list as the
// one text that a flag would hold, and any other value as it is.
func (d *document) commaList(where place, value any) any {
	list, ok := value.([]any)
	if !ok {
		return value
	}
	if len(list) == 0 {
		d.fail(where, "%s is an empty list; give at least one", where)
	}
	items := make([]string, len(list))
	for i, item := range list {
		d.used[d.line(where.index(i))] = true
		items[i], _ = expect[string](d, where.index(i), item, "text in quotes")
	}
	return strings.Join(items, ",")
}
