package notify

import (
	"strings"
	"testing"

	"inflight/internal/config"
)

func TestACommandIsNotGivenTheDatabasesPassword(t *testing.T) {
	const url = "postgres://hub:s3cret%2Fword@db/inflight"
	for name, value := range map[string]string{"DATABASE": url, "PLAIN": "s3cret/word", "ESCAPED": "s3cret%2Fword", "PGPASSWORD": "another s3cret", "KEPT": "yes"} {
		t.Setenv(name, value)
	}
	given := strings.Join(environmentWithoutKeys(config.Hub{History: config.History{URL: url}}), "\n")
	if strings.Contains(given, "s3cret") || !strings.Contains(given, "KEPT=yes") {
		t.Error("the password was passed on, or another variable was not")
	}
}
