package config

import (
	"net/url"
	"slices"

	"inflight/internal/secret"
)

// Secrets returns the database's URL and each spelling of a password in it.
func (h History) Secrets() []secret.Key {
	secrets := []secret.Key{h.URL}
	if parsed, err := url.Parse(string(h.URL)); err == nil {
		password, _ := parsed.User.Password()
		escaped := url.UserPassword("", password).String()[len(":"):]
		query := parsed.Query()
		secrets = append(secrets, secret.Key(password), secret.Key(escaped), secret.Key(query.Get("password")), secret.Key(query.Get("sslpassword")))
	}
	return slices.DeleteFunc(secrets, func(s secret.Key) bool { return s == "" })
}
