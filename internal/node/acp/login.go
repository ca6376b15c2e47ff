package acp

import (
	"cmp"
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"

	sdk "github.com/coder/acp-go-sdk"

	"inflight/internal/node/proc"
)

const codeAuthRequired = -32000

var (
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
