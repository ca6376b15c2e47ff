package config

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"inflight/internal/query"
	"inflight/internal/secret"
	"inflight/internal/transport/hubclient"
	"inflight/model/wire"
)

const maxNotifyRules = 64

// NotifyRule says which rows someone should be told of, and how. Read rules through [Hub.Rules].
type NotifyRule struct {
	Name      string         `toml:"name"` // what the rule's state is kept under
	When      string         `toml:"when"` // a filter
	On        Subject        `toml:"on"`
	Namespace wire.Namespace `toml:"namespace"` // empty: all of them
	ForSecs   Seconds        `toml:"for_secs"`  // how long a row must match before it fires

	URL     secret.Key   `toml:"url"` // a webhook's address is often its only credential
	Format  NotifyFormat `toml:"format"`
	Command string       `toml:"command"`
	Args    []string     `toml:"args"`
}

// Subject is the kind of row that a [NotifyRule] selects from.
type Subject string

// The subjects, as `inflight get` names them.
const (
	OnDelegations Subject = "delegations"
	OnAgents      Subject = "agents"
)

var subjectSchemas = map[Subject]query.Schema{OnDelegations: query.Delegations, OnAgents: query.Agents}

// NotifyFormat is the body that is posted to a URL.
type NotifyFormat string

// The formats.
const (
	FormatJSON  NotifyFormat = "json"
	FormatSlack NotifyFormat = "slack"
)

// Rules returns the [[notify]] rules with their defaults filled in. Their names are unique.
func (h Hub) Rules() []NotifyRule {
	rules, taken := slices.Clone(h.Notify), map[string]bool{}
	for _, rule := range rules {
		taken[rule.Name] = true
	}
	for i := range rules {
		rule := &rules[i]
		rule.On, rule.Format = rule.subject(), cmp.Or(rule.Format, FormatJSON)
		if rule.Name == "" {
			rule.Name = rule.When
			for n := 2; taken[rule.Name]; n++ {
				rule.Name = fmt.Sprintf("%s (%d)", rule.When, n)
			}
			taken[rule.Name] = true
		}
	}
	return rules
}

// subject is delegations by default, unless the filter makes sense only for agents.
func (r NotifyRule) subject() Subject {
	if r.On == "" && r.checkFilter(OnDelegations) != nil && r.checkFilter(OnAgents) == nil {
		return OnAgents
	}
	return cmp.Or(r.On, OnDelegations)
}

func (r NotifyRule) checkFilter(on Subject) error {
	_, err := query.Parse(subjectSchemas[on], r.When)
	return err
}

// resolveCommands leaves a bare name to be found on PATH.
func (h Hub) resolveCommands(d *document) {
	for i := range h.Notify {
		if command := &h.Notify[i].Command; strings.Contains(*command, "/") {
			d.resolve(command)
		}
	}
}

func (h Hub) checkNotify(d *document) {
	if len(h.Notify) > maxNotifyRules {
		d.fail(at("notify").index(maxNotifyRules), "there are %d [[notify]] rules, and the limit is %d", len(h.Notify), maxNotifyRules)
	}
	names := map[string]bool{}
	for i, rule := range h.Notify {
		where := at("notify").index(i)
		if rule.Name != "" {
			if err := CheckName("rule", rule.Name); err != nil {
				d.fail(where.key("name"), "%v", err)
			} else if names[rule.Name] {
				d.fail(where.key("name"), "there are two [[notify]] rules named %q", rule.Name)
			}
			names[rule.Name] = true
		}
		if rule.Namespace != "" && !slices.ContainsFunc(h.Agents, func(a Identity) bool { return a.Namespace == rule.Namespace }) {
			d.warn(where.key("namespace"), "no agent is in namespace %q, so this [[notify]] rule never fires", rule.Namespace)
		}
		rule.checkSelection(d, where)
		rule.checkDestination(d, where)
	}
}

func (r NotifyRule) checkSelection(d *document, where place) {
	require(d, where.key("when"), r.When)
	on := r.subject()
	if subjectSchemas[on] == nil {
		d.fail(where.key("on"), "%s must be %q or %q, not %.64q", where.key("on"), OnDelegations, OnAgents, on)
	} else if err := r.checkFilter(on); err != nil {
		d.fail(where.key("when"), "%s is not a filter on %s: %v", where.key("when"), on, err)
	}
}

func (r NotifyRule) checkDestination(d *document, where place) {
	posts, runs := r.URL != "" || d.has(where.key("url")), r.Command != "" || d.has(where.key("command"))
	switch {
	case posts == runs:
		d.fail(where, "a [[notify]] rule needs exactly one of url and command")
	case runs && r.Format != "":
		d.fail(where.key("format"), "%s goes with url; a command always gets JSON", where.key("format"))
	case runs:
		require(d, where.key("command"), r.Command)
	case len(r.Args) > 0:
		d.fail(where.key("args"), "%s goes with command, not with url", where.key("args"))
	case r.Format != "" && r.Format != FormatJSON && r.Format != FormatSlack:
		d.fail(where.key("format"), "%s must be %q or %q, not %.64q", where.key("format"), FormatJSON, FormatSlack, r.Format)
	default:
		checkWebhook(d, where.key("url"), r.URL)
	}
}

// checkWebhook never quotes the address, as the parser's own error would.
func checkWebhook(d *document, where place, address secret.Key) {
	require(d, where, address)
	switch u, err := url.Parse(string(address)); {
	case err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https":
		d.fail(where, "%s must be an address that starts with https:// or http://", where)
	case u.Scheme == "http" && !hubclient.IsLoopback(u.Hostname()):
		d.warn(where, "%s is http://, so it and the notifications cross the network in clear text", where)
	}
}
