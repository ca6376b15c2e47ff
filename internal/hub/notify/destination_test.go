package notify

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"inflight/internal/config"
	"inflight/internal/secret"
	"inflight/internal/testkit"
	"inflight/internal/testkit/fieldguard"
	"inflight/model"
	"inflight/model/wire"
)

func TestRemoteTextStaysTextAndMentionsNoOne(t *testing.T) {
	r := newRig(t, config.NotifyRule{When: "is:stuck", Format: config.FormatSlack})
	r.start("it's $(id)")
	r.edit("it's $(id)", func(d *wire.Delegation) { d.Tool = "`<!channel> @here\n<@U1> & \x1b[2J" })
	r.pass(15 * time.Second)
	testkit.Same(t, parse[slackMessage](r.receiver.take()[0]), slackMessage{Text: "🔴 *Firing* `is:stuck` in `prod`: `it's $(id)#1 on w1`\n" +
		"`silent 10s in: '&lt;!channel&gt; @\u200bhere &lt;@\u200bU1&gt; &amp; ␛[2J`\n" +
		"Look: `inflight get delegations admission:1`"})
}

func TestAChatDigestListsAFewRows(t *testing.T) {
	r := newRig(t, config.NotifyRule{When: "is:stuck", Format: config.FormatSlack})
	for i := range 12 {
		r.start(wire.DelegationID(fmt.Sprint("job-", i)))
	}
	r.pass(15 * time.Second)
	lines := strings.Split(parse[slackMessage](r.receiver.take()[0]).Text, "\n")
	testkit.Same(t, append(lines[:2], lines[1+maxChatRows:]...), []string{
		"🔴 *Firing* `is:stuck` in `prod`: `12 delegations`", "• `job-0#1 on w1`: `silent 10s in: psql -f private.sql`",
		"and 7 more", "Look: `inflight get delegations -- 'is:stuck'`",
	})
}

func TestAFailureIsNamedWithoutTheAddress(t *testing.T) {
	serve := func(handler http.HandlerFunc) string {
		server := httptest.NewServer(handler)
		t.Cleanup(server.Close)
		return server.URL
	}
	untrusted := httptest.NewTLSServer(http.NotFoundHandler())
	defer untrusted.Close()
	for address, want := range map[string]string{
		serve(unavailable): "the receiver answered 503 Service Unavailable",
		serve(http.RedirectHandler("/elsewhere", http.StatusFound).ServeHTTP):           "the receiver answered 302 Found",
		serve(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }): "the connection ended without an HTTP answer",
		strings.Replace(serve(unavailable), "http:", "https:", 1):                       "the url is https://, and the receiver speaks plain HTTP",
		untrusted.URL: "the receiver's certificate is not trusted",
	} {
		err := SendTest(t.Context(), config.Hub{}, config.NotifyRule{URL: secret.Key(address + secretPath)})
		testkit.Same(t, fmt.Sprint(err), want)
	}
}

func TestRetryAfterIsHonoured(t *testing.T) {
	r := newRig(t, stuck)
	r.receiver.answerWith(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", "30")
		w.WriteHeader(http.StatusTooManyRequests)
	})
	r.start("job")
	r.pass(41 * time.Second)
	testkit.Same(t, r.receiver.refusals, 1)
	r.pass(time.Second)
	testkit.Same(t, r.receiver.refusals, 2)
}

func TestACommandGetsTheJSONOnStdinAndNoKey(t *testing.T) {
	t.Setenv("SOME_KEY", "the-hub-key")
	t.Setenv("MAIL_TOKEN", "its-own")
	out := filepath.Join(t.TempDir(), "out")
	r := newRig(t, config.NotifyRule{When: "is:stuck", Command: "sh", Args: []string{"-c", `{ echo "$SOME_KEY,$MAIL_TOKEN"; cat; } >"$0"`, out}})
	r.start("job")
	r.pass(15 * time.Second)
	environment, body, _ := strings.Cut(string(testkit.Value(os.ReadFile(out))), "\n")
	testkit.Same(t, []any{environment, parse[Notification](body).Delegation.Cause}, []any{",its-own", model.CauseSilent})
}

func TestACommandsStderrIsKeptOutOfItsError(t *testing.T) {
	err := SendTest(t.Context(), config.Hub{}, config.NotifyRule{Command: "sh", Args: []string{"-c", "echo token >&2; exit 3"}})
	failure, _ := errors.AsType[*CommandError](err)
	testkit.Same(t, []string{failure.Error(), failure.Stderr}, []string{"the command failed: exit status 3", "token\n"})
}

func TestAReceiverThatHangsHoldsUpNeitherTheHubNorAnotherRule(t *testing.T) {
	arrived := make(chan struct{})
	r := newRig(t)
	hanging := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, request *http.Request) {
		_, _ = io.Copy(io.Discard, request.Body) // the server notices a hang-up only after the body
		close(arrived)
		<-request.Context().Done()
	}))
	defer hanging.Close()
	r.setRules(config.NotifyRule{When: "is:live", URL: secret.Key(hanging.URL)}, config.NotifyRule{When: "is:failed"})
	r.Notifier = testkit.Value(Start(r.options()))
	r.offerSnapshot()
	r.start("job")
	testkit.Eventually(t, "the first rule to be sending", func() bool {
		r.clock.Advance(checkInterval)
		select {
		case <-arrived:
			return true
		default:
			return false
		}
	})
	r.end("job", wire.StateFailed)
	testkit.Eventually(t, "the second rule to deliver", func() bool {
		r.clock.Advance(checkInterval)
		return len(r.receiver.take()) == 1
	})
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	r.Close(ended)
}

func TestATestIsMarkedAndResolvesItself(t *testing.T) {
	r := newRig(t, config.NotifyRule{When: "is:offline"})
	testkit.Must(t, SendTest(t.Context(), r.cfg, r.cfg.Rules()[0]))
	bodies := r.receiver.take()
	firing, resolved := parse[Notification](bodies[0]), parse[Notification](bodies[1])
	testkit.Same(t, []any{firing.Event, firing.Test, firing.Agent.Name, resolved.Event, resolved.Test, resolved.ID},
		[]any{Firing, true, wire.AgentName("test-worker"), Resolved, true, firing.ID})
}

func TestARecordLosesNoFieldInTheStore(t *testing.T) {
	want := fieldguard.Full[record]()
	want.RecordVersion, want.Kind, want.Agent = recordVersion, kindAlert, nil
	want.Delegation.Depth, want.Delegation.Last = 0, false // a place in a tree
	testkit.Same(t, testkit.Value(parseRecord(encode(want))), &want)
}
