package bintest

import (
	"io"
	"net/http"
	"slices"
	"strings"

	"inflight/internal/testkit"
)

// Identities returns the hub's, with their keys, for another hub that shares its database.
func (h *Hub) Identities() (identities []Identity) {
	for _, identity := range h.identities {
		identities = append(identities, identity)
	}
	slices.SortFunc(identities, func(a, b Identity) int { return strings.Compare(string(a.Name), string(b.Name)) })
	return identities
}

// Get returns the status and the body of a page, or 0 and the error.
func Get(url string) (status int, body string) {
	response, err := prober.Get(url)
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	content, _ := io.ReadAll(response.Body) // a body that is cut off fails the caller's check
	return response.StatusCode, string(content)
}

// Ready reports whether the hub takes work, which a standby does not.
func (h *Hub) Ready() bool {
	status, _ := Get("http://" + h.Address + "/ready")
	return status == http.StatusOK
}

// AwaitActive returns the index of the first of some hubs that is found to be ready.
func AwaitActive(t T, hubs ...*Hub) (index int) {
	t.Helper()
	testkit.Eventually(t, "a hub is active", func() bool {
		index = slices.IndexFunc(hubs, (*Hub).Ready)
		return index >= 0
	})
	return index
}
