package notify

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"strings"
	"syscall"
	"time"

	"inflight/internal/config"
	"inflight/internal/secret"
	"inflight/internal/version"
)

const maxRetryAfter = 10 * time.Minute

// A redirect is not followed: the client would turn the POST into a GET, and call that a success.
var webhookClient = &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

type webhook struct {
	url    secret.Key
	format config.NotifyFormat
}

// statusError is an answer other than 2xx.
type statusError struct {
	code       int
	retryAfter time.Duration
}

func (e *statusError) Error() string {
	return strings.TrimSpace(fmt.Sprintf("the receiver answered %d %s", e.code, http.StatusText(e.code)))
}

func (w webhook) deliver(ctx context.Context, m message) error {
	body := encode(m)
	if w.format == config.FormatSlack {
		body = encode(slackMessage{Text: m.chatText()})
	}
	ctx, cancel := context.WithTimeout(ctx, deliveryTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, string(w.url), bytes.NewReader(body))
	if err != nil {
		return errors.New("the url is not valid")
	}
	request.Close = true // messages are rare, and a kept connection would more often be stale than reused
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "inflight/"+version.Release())
	response, err := webhookClient.Do(request)
	if err != nil {
		return withoutAddress(err)
	}
	defer response.Body.Close()
	if response.StatusCode/100 == 2 {
		return nil
	}
	seconds, _ := strconv.ParseUint(response.Header.Get("Retry-After"), 10, 16) // absent or a date: the backoff alone decides
	return &statusError{response.StatusCode, min(time.Duration(seconds)*time.Second, maxRetryAfter)}
}

// withoutAddress names the kind of failure. The client's own errors quote the URL or its host.
func withoutAddress(err error) error {
	if _, ok := errors.AsType[*net.DNSError](err); ok {
		return errors.New("the receiver's host name does not resolve")
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return errors.New("the receiver's certificate is not trusted")
	}
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return fmt.Errorf("cannot reach the receiver: %w", errno)
	}
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return fmt.Errorf("the receiver did not answer within %s", deliveryTimeout)
	case errors.Is(err, context.Canceled):
		return errors.New("interrupted")
	case errors.Is(err, http.ErrSchemeMismatch):
		return errors.New("the url is https://, and the receiver speaks plain HTTP")
	}
	return errors.New("the connection ended without an HTTP answer")
}
