package config

import (
	"errors"
	"io/fs"
	"path/filepath"
	"regexp"
	"strings"

	"inflight/internal/secret"
	"inflight/internal/text"
)

const maxKeyFileBytes = 16 << 10

var (
	looksLikeKey = regexp.MustCompile(`^[\w+=-]{20,}$`)
	assignment   = regexp.MustCompile(`^(export +)?(key|auth_key|[A-Z_]*KEY) *= *[^=]|^Bearer `)
)

// ReadKey reads a file that holds one key. Blank lines and space around the key do not count.
func ReadKey(path string) (secret.Key, error) {
	content, err := readText(path, maxKeyFileBytes)
	if errors.Is(err, fs.ErrNotExist) && looksLikeKey.MatchString(filepath.Base(path)) {
		return "", &Problem{Cause: "the key file does not exist, and its name looks like a key; give the path of a file that holds the key", Err: fs.ErrNotExist}
	}
	if err != nil {
		return "", err
	}
	key := strings.TrimSpace(content)
	var cause string
	switch {
	case key == "":
		cause = "the key file is empty"
	case strings.Contains(key, "\n"):
		cause = "a key file must hold only the key, and this one has several lines"
	case assignment.MatchString(key):
		cause = "a key file must hold only the key; remove the name in front of it"
	case strings.ContainsAny(key[:1], `"'`) && key[0] == key[len(key)-1], strings.ContainsAny(key, "“”"):
		cause = "a key file must hold only the key; remove the quotes around it"
	case strings.ContainsFunc(key, text.Unsafe), strings.Contains(key, "\u200b"):
		cause = "the key has a control or invisible character in it; copy it again"
	default:
		return secret.Key(key), nil
	}
	return "", &Problem{File: path, Cause: cause}
}
