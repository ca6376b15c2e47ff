package acp

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	sdk "github.com/coder/acp-go-sdk"

	"inflight/internal/node/proc"
)

const (
	codeAuthRequired = -32000
	methodAuthStatus = "_auth/status_update"
	authStatusWait   = 6 * time.Second // Claude's adapter asks another process, and gives that five seconds
)

var (
	claudeToken = regexp.MustCompile(`ANTHROPIC_AUTH_TOKEN|CLAUDE_CODE_OAUTH_TOKEN`)
	keyMethod   = regexp.MustCompile(`(?i)key|token|env`)
	keyVariable = regexp.MustCompile(`(?i)^[^=]*(key|token)[^=]*=.`)
)

// Not every agent uses ACP's code: some fail with a generic error, or print a hint and exit.
// The phrases are ones that a usage message would not hold.
var loginPhrases = []string{
	"authentication required", "not authenticated", "unauthenticated", "unauthorized", "not logged in",
	"please log in", "please login", "please sign in", "login required", "run /login", "invalid api key", "api key is missing", "missing api key",
}

type authMethod struct {
	ID, Name, Description, Type string
	Vars                        []authVariable // of the type env_var
}

type authVariable struct {
	Name     string
	Optional bool
}

// unattended reports whether the method takes a key that env seems to hold. Any other may open a browser.
func (m authMethod) unattended(env []string) bool {
	if len(m.Vars) > 0 {
		return !slices.ContainsFunc(m.Vars, func(v authVariable) bool {
			value, _ := proc.Lookup(env, v.Name)
			return value == "" && !v.Optional
		})
	}
	takesKey := m.Type == "env_var" || m.Type != "terminal" && keyMethod.MatchString(m.ID)
	return takesKey && slices.ContainsFunc(env, keyVariable.MatchString)
}

// withLogin calls try. If the agent wants a login that needs no person, it logs in and calls try once more.
func (a *Agent) withLogin(ctx context.Context, try func() error) error {
	err := try()
	if _, refused := errors.AsType[*Refusal](err); !refused || !wantsLogin(err, "") {
		return err
	}
	i := slices.IndexFunc(a.hello.AuthMethods, func(m authMethod) bool { return m.unattended(a.options.Process.Env) })
	if i < 0 {
		return err
	}
	params := sdk.AuthenticateRequest{MethodId: sdk.AuthMethodId(a.hello.AuthMethods[i].ID)}
	if failure := a.conn.call(ctx, sdk.AgentMethodAuthenticate, params, new(struct{}), replyTimeout); failure != nil {
		return errors.Join(err, failure)
	}
	return try()
}

func wantsLogin(err error, stderr string) bool {
	if refused, ok := errors.AsType[*Refusal](err); ok && refused.Code == codeAuthRequired && refused.Method != sdk.AgentMethodSessionPrompt {
		return true
	}
	said := strings.ToLower(err.Error() + "\n" + stderr)
	return slices.ContainsFunc(loginPhrases, func(phrase string) bool { return strings.Contains(said, phrase) })
}

func (a *Agent) noteAuthStatus(params json.RawMessage) {
	var status struct{ AuthStatus struct{ Kind string } }
	_ = json.Unmarshal(params, &status) // what cannot be read is no news
	a.mu.Lock()
	a.authKind = status.AuthStatus.Kind
	a.mu.Unlock()
	a.heard.Notify()
}

// checkAnnouncedLogin finds the missing login of an agent that would fail only at its first prompt.
func (a *Agent) checkAnnouncedLogin(ctx context.Context) (err error) {
	if a.vendor.hasToken == nil || a.vendor.hasToken(a.options.Process) {
		return nil
	}
	a.awaitUntil(ctx, authStatusWait, func() bool {
		if a.authKind == "none" {
			err = errors.New("it says that it is not logged in")
		}
		return a.authKind != ""
	})
	return err
}

// claudeHasToken looks where Claude Code takes its environment from. With a token there it works,
// and still says that it is not logged in.
func claudeHasToken(spec proc.Spec) bool {
	home, _ := proc.Lookup(spec.Env, "HOME")
	own, _ := proc.Lookup(spec.Env, "CLAUDE_CONFIG_DIR")
	sources := slices.Clone(spec.Env)
	for _, path := range []string{
		filepath.Join(cmp.Or(own, filepath.Join(home, ".claude")), "settings.json"),
		filepath.Join(spec.Dir, ".claude/settings.json"), filepath.Join(spec.Dir, ".claude/settings.local.json"),
		"/etc/claude-code/managed-settings.json", "/Library/Application Support/ClaudeCode/managed-settings.json",
	} {
		settings, _ := os.ReadFile(path) // most do not exist
		sources = append(sources, string(settings))
	}
	return slices.ContainsFunc(sources, claudeToken.MatchString)
}

// LoginFix says how to log this agent in. It is safe to print.
func (a *Agent) LoginFix() string {
	fix := cmp.Or(a.vendor.login, "log in with the agent's own command, or set its API key")
	var offers []string
	for _, method := range a.hello.AuthMethods[:min(len(a.hello.AuthMethods), 4)] {
		offers = append(offers, safe(cmp.Or(method.Description, method.Name)))
	}
	if len(offers) > 0 && a.vendor.login == "" {
		fix += " (it offers: " + strings.Join(offers, "; ") + ")"
	}
	return fix
}
