package config

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"inflight/internal/secret"
	"inflight/internal/testkit"
)

func TestASlipThatWouldLoosenSafetyRefusesTheFile(t *testing.T) {
	refuses(t, LoadRuntime, []refusal{
		{aWorker + "[agent]\npermission = 'deny'", 8, "did you mean permissions?"},
		{aWorker + "[agent]\nPermissions = 'deny'", 8, "did you mean permissions?"},
		{aWorker + "[agent]\npermission_mode = 'plan'", 8, "did you mean permissions?"},
		{aWorker + "[agent]\napproval = 'ask'", 8, "permissions"},
		{aWorker + "[agent]\nworkingdir = '/srv'", 8, "did you mean working_dir?"},
		{"permissions = 'deny'\n" + aWorker, 1, "it belongs under [agent]"},
		{aWorker + "[pool]\npermissions = 'deny'", 8, "it belongs under [agent]"},
		{aWorker + "[pool]\npermissons = 'deny'", 8, "permissions"}, //nolint:misspell // the slip under test
		{aWorker + "[agnet]\npermissions = 'deny'", 7, "did you mean agent?"},
		{aWorker + "[agent.env]\nA = 'b'\npermissions = 'deny'", 9, "it belongs under [agent]"},
		{aWorker + "[discord]\npermissions = 'ask'", 8, "it belongs under [agent]"},
		{aWorker + "[[plugin]]\nname = 'policy'", 7, "did you mean plugins?"},
	})
	refuses(t, LoadHub, []refusal{
		{oneAgent + "[namespaces.lab]\nmetadataonly = true", 7, "did you mean metadata_only?"},
		{oneAgent + "metadata_only = true", 6, "under [namespaces.NAME]"},
		{oneAgent + "[namespace.lab]\nmetadata_only = true", 6, "did you mean namespaces?"},
		{oneAgent + "[namespaces.lba]\nmetadata_only = true", 6, "did you mean lab?"},
		{"tls_cert = 'c'\ntls_key = 'k'\n" + oneAgent, 1, "did you mean tls_cert_file?"},
	})
}

func TestEverySafetyKeyExists(t *testing.T) {
	for _, key := range safetyKeys {
		_, inHub := homeOf(key, reflect.TypeFor[Hub](), nil)
		_, inRuntime := homeOf(key, reflect.TypeFor[Runtime](), nil)
		if !inHub && !inRuntime {
			t.Errorf("no file has the key %s", key)
		}
	}
}

func TestAHugeTableIsRefusedBeforeItIsDecoded(t *testing.T) {
	many := func(format string) string {
		var out strings.Builder
		for n := range 40_000 {
			fmt.Fprintf(&out, format, n)
		}
		return out.String()
	}
	const limit = "the limit of 5000 keys"
	refuses(t, LoadHub, []refusal{
		{many("k%d = 1\n"), maxTableKeys + 1, limit},
		{"[extras]\n" + many("k%d = 1\n"), maxTableKeys + 2, limit},
		{many("[namespaces.n%d]\n"), maxTableKeys + 1, limit},
		{"extras = {" + many("k%d = 1,") + "last = 1}", 1, limit},
		{"[a.b.c.d.e.f.g.h.i]\n" + many("k%d = 1\n"), maxTableKeys + 1, limit},
	})
	identities := many("[[agents]]\nkey = 'k%[1]d'\nnamespace = 'n'\nname = 'w%[1]d'\ntype = 'worker'\n")
	testkit.Same(t, len(mustLoad(t, LoadHub, save(t, identities)).Agents), 40_000)
}

func TestEveryPasswordInADatabaseURLIsASecret(t *testing.T) {
	secrets := History{URL: "postgres://me:p%40ss@db/work?password=second&sslpassword=third"}.Secrets()
	for _, want := range []secret.Key{"p@ss", "p%40ss", "second", "third"} {
		if !slices.Contains(secrets, want) {
			t.Errorf("%s is missing", string(want))
		}
	}
}
