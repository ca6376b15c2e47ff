package config

import (
	"errors"
	"os"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"inflight/internal/testkit"
	"inflight/internal/text"
)

type refusal struct {
	content string
	line    int
	words   string
}

func refuses[T any](t *testing.T, load Loader[T], cases []refusal) {
	t.Helper()
	for _, c := range cases {
		path := save(t, c.content)
		_, _, err := load(path)
		problem, ok := errors.AsType[*Problem](err)
		if !ok || problem.File != path || problem.Line != c.line || !strings.Contains(problem.Cause, c.words) || strings.Contains(problem.Cause, theKey[:3]) {
			t.Errorf("%q\n got %v\nwant line %d, %q and no key", c.content, err, c.line, c.words)
		}
	}
}

func swap(content, old, replacement string) string {
	return strings.Replace(content, old, replacement, 1)
}

func TestBrokenHubFiles(t *testing.T) {
	t.Setenv("LINES", "\n\n\n")
	t.Setenv("QUOTED", theKey+`"`+theKey)
	cases := []refusal{
		{`listen = "0.0.0.0:1"`, 1, "allow_insecure_bind"},
		{`listen = ":1"`, 1, "allow_insecure_bind"},
		{`listen = "localhost"`, 1, "a host and a port"},
		{`listen = 9800`, 1, "listen must be text in quotes"},
		{`metrics_listen = "0.0.0.0:1"`, 1, "allow_insecure_bind"},
		{`tls_key_file = "k"`, 1, "set together"},
		{"\nheartbeat_interval_secs = 45", 2, "must be greater"},
		{"max_frame_bytes = 16777216", 1, "must be greater"},
		{"max_event_excerpt_bytes = 65537", 1, "1 to 65536"},
		{"lease_expiry_secs = -1", 1, "negative"},
		{`lease_expiry_secs = "45"`, 1, "whole number"},
		{"lease_expiry_secs = 45s", 1, "no unit"},
		{"default_max_delegated_sessions_cap = 4294967296", 1, "too large"},
		{"${LINES}\nallow_insecure_bind = 1", 2, "true or false"},
		{"max_frame_bytes = ${NOT_SET}", 1, "${NOT_SET} is not set"},
		{"[history]\npth = 'h'", 2, "did you mean path?"},
		{"listen: localhost:1", 1, "YAML"},
		{"# caf\xe9", 1, "UTF-8"},
		{`tls_key_file = "C:\keys"`, 1, "single quotes"},
		{aWorker, 1, "inflight run"},
		{oneAgent + oneAgent, 7, "same key"},
		{oneAgent + swap(oneAgent, theKey, "other"), 9, "duplicate identity lab/w"},
		{"```toml\n" + oneAgent + "```", 1, "remove the ```"},
		{oneAgent + "key = '" + theKey + "'", 6, "already defined"},
		{swap(oneAgent, "[[agents]]", "[agents]"), 1, "[[agents]]"},
		{swap(oneAgent, "worker", "wroker"), 5, "wroker"},
		{swap(oneAgent, "namespace", "namspace"), 1, "line 3: unknown key agents.namspace"},
		{swap(oneAgent, `"w"`, `""`), 4, "agents.name is empty"},
		{swap(oneAgent, `"lab"`, `""`), 3, "agents.namespace is empty"},
		{swap(oneAgent, theKey, " "), 2, "agents.key is empty"},
		{swap(oneAgent, theKey, "${NOT_SET}"), 2, "${NOT_SET} is not set"},
		{swap(oneAgent, theKey, "${NOT_SET:-"+theKey+"}"), 2, "no syntax for a default"},
		{swap(oneAgent, theKey, "${secrets.cp}"), 2, "${secrets.*}"},
		{swap(oneAgent, theKey, "${QUOTED}"), 2, "${QUOTED} is put in as it is"},
		{swap(oneAgent, `"`+theKey+`"`, theKey), 2, "needs quotes"},
		{swap(oneAgent, `"`+theKey+`"`, "“"+theKey+"”"), 2, "curly quotes"},
		{swap(oneAgent, theKey+`"`, theKey), 2, "invalid TOML"},
		{"agents = [\n{key = 'a', namespace = 'n', name = 'a', type = 'worker'},\n{key = 7},\n]", 3, "agents.key must be text"},
	}
	for key := range strings.FieldsSeq(`register_timeout_secs write_timeout_secs shutdown_drain_secs stuck_after_secs
		max_connections_per_identity max_observers_per_namespace max_inflight_delegations default_max_delegated_sessions_cap`) {
		cases = append(cases, refusal{key + " = 0", 1, key + " must be at least 1"})
	}
	refuses(t, LoadHub, cases)
}

func TestANumericKeyIsNotEchoed(t *testing.T) {
	for _, key := range []string{"98765432109876543210987654321", "0x98765fffffffffffffffffff", "98765e98765", "9876-54-32"} {
		if _, _, err := LoadHub(save(t, "[[agents]]\nkey = "+key)); err == nil || strings.Contains(err.Error()[strings.Index(err.Error(), "f.toml"):], "9876") {
			t.Error(err)
		}
	}
}

func TestBrokenRuntimeFiles(t *testing.T) {
	plugin := "[[plugins]]\nname = 'a'\ncommand = 'x'\n"
	refuses(t, LoadRuntime, []refusal{
		{"", 0, "no [control_plane]"},
		{swap(aWorker, "control_plane", "control-plane"), 0, "did you mean control_plane?"},
		{oneAgent, 1, "inflight hub"},
		{aWorker + "lables = {}", 7, "did you mean labels?"},
		{aWorker + "command = 'x'", 7, "it belongs under [agent]"},
		{swap(aWorker, "auth_key", "key"), 3, "did you mean auth_key?"},
		{aWorker + "max_delegated_sessions = 0", 7, "at least 1"},
		{aWorker + "labels = { gpu = true }", 7, "labels.gpu must be text"},
		{swap(aWorker, "name = \"w\"\n", ""), 1, "control_plane.name is required"},
		{swap(aWorker, "worker", "WORKER"), 6, `must be "primary" or "worker", not "WORKER"`},
		{swap(aWorker, "worker", "observer"), 6, "dashboard context"},
		{swap(aWorker, theKey, "${NOT_SET}"), 3, "${NOT_SET} is not set"},
		{swap(aWorker, theKey, "${secrets.cp}"), 3, "${secrets.*}"},
		{swap(aWorker, "localhost", "hub.test"), 2, "allow_insecure_transport"},
		{swap(aWorker, "localhost", "me:"+theKey+"@localhost"), 2, "password"},
		{aWorker + "[agent]\npermissions = 'never'", 8, "allow ask deny"},
		{aWorker + "[agent]\nargs = 'acp'", 8, "must be a list"},
		{aWorker + "[pool]\nliveness_check_secs = 0", 8, "at least 1"},
		{aWorker + "[locations.api]", 7, "locations.api.dir is required"},
		{aWorker + plugin + plugin, 11, "two plugins"},
		{aWorker + plugin + "kind = 'http'", 10, `"exec" or "mcp"`},
		{aWorker + plugin + "timeout = 5", 10, "did you mean timeout_secs?"},
		{aWorker + strings.Repeat(plugin, MaxPlugins+1), 7 + 3*MaxPlugins, "the limit is"},
	})
}

func TestBrokenDashboardFiles(t *testing.T) {
	refuses(t, LoadDashboard, []refusal{
		{"future = 1\nversion = 2", 2, "upgrade inflight"},
		{"[contexts.a]\nreadonly = true", 2, "did you mean read_only?"},
		{"[contexts.a]\nkey = '" + theKey + "'", 2, "did you mean key_file?"},
		{"[contexts.a]\nbell = true", 2, "top of the file"},
		{"url = 'x'", 1, "under [contexts.NAME]"},
		{"[contexts.a]\nurl = 'ftp://x'", 2, "ws://"},
		{"[contexts.a]\nsocket = 's'\noperator = 'o'", 3, "keep one"},
		{"current_context = '缴璃傈罕'\n[contexts.lab]", 1, "the contexts are lab"},
		{"current_context = 'pord'\n[contexts.prod]", 1, "did you mean prod?"},
	})
}

func TestSourcesThatCannotBeRead(t *testing.T) {
	for path, words := range map[string]string{
		t.TempDir():                   "is a directory",
		t.TempDir() + "/none":         "no such file",
		"https://hub.test/?" + theKey: "https:// sources are not supported",
		"/dev/zero":                   "larger than the limit",
	} {
		if _, _, err := LoadRuntime(path); err == nil || !strings.Contains(err.Error(), words) || strings.Contains(err.Error(), theKey) {
			t.Errorf("%s: %v", path, err)
		}
	}
}

// asSaved returns content as various editors and shells would write it.
func asSaved(content string) map[string]string {
	crlf := strings.ReplaceAll(content, "\n", "\r\n")
	wide := func(order unicode.Endianness, mark unicode.BOMPolicy) string {
		encoded, _ := unicode.UTF16(order, mark).NewEncoder().String(crlf)
		return encoded
	}
	return map[string]string{
		"BOM": "\ufeff" + content, "CRLF": crlf, "CR": strings.ReplaceAll(content, "\n", "\r"),
		"no last newline": strings.TrimSpace(content), "blank lines": "\n" + content + " \n\n",
		"UTF-16LE": wide(unicode.LittleEndian, unicode.UseBOM), "bare UTF-16LE": wide(unicode.LittleEndian, unicode.IgnoreBOM),
		"UTF-16BE": wide(unicode.BigEndian, unicode.UseBOM), "bare UTF-16BE": wide(unicode.BigEndian, unicode.IgnoreBOM),
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	content := swap(oneAgent, `"w"`, `"審查員"`)
	want := mustLoad(t, LoadHub, save(t, content))
	for name, saved := range asSaved(content) {
		t.Run(name, func(t *testing.T) { testkit.Same(t, mustLoad(t, LoadHub, save(t, saved)), want) })
	}
	for name, saved := range asSaved(theKey + "\n") {
		if key, err := ReadKey(save(t, saved)); key != theKey {
			t.Errorf("%s: %q, %v", name, string(key), err)
		}
	}
}

func TestKeyFilesThatHoldMoreOrLess(t *testing.T) {
	for path, words := range map[string]string{
		save(t, "\n"):                   "empty",
		save(t, oneAgent):               "several lines",
		save(t, "INFLIGHT_KEY="+theKey): "remove the name",
		save(t, `"`+theKey+`"`):         "remove the quotes",
		save(t, theKey+"\x1b[0m"):       "control",
		t.TempDir() + "/" + theKey:      "looks like a key",
	} {
		if _, err := ReadKey(path); err == nil || !strings.Contains(err.Error(), words) || strings.Contains(err.Error(), theKey) {
			t.Errorf("want %q, got %v", words, err)
		}
	}
}

func FuzzFiles(f *testing.F) {
	for _, name := range []string{"hub", "runtime", "dashboard-v1"} {
		content, _ := os.ReadFile("testdata/" + name + ".toml")
		f.Add(content)
	}
	f.Add([]byte("\xff\xfea\x00=\x00"))
	f.Add([]byte("[[a.b]]\n[[a.b.c]]\nd = [[{e = '${X}'}]]\n\"\\u001b\" = 1"))
	f.Fuzz(func(t *testing.T, data []byte) {
		content, err := decodeText("f", data)
		if err != nil {
			return
		}
		for _, err := range []error{errorOf(content, decodeHub), errorOf(content, decodeRuntime), errorOf(content, decodeDashboard)} {
			problem, ok := errors.AsType[*Problem](err)
			if err != nil && (!ok || problem.Line > strings.Count(content, "\n")+1 || strings.ContainsFunc(err.Error(), text.Unsafe)) {
				t.Fatalf("%q", err)
			}
		}
	})
}

func errorOf[T any](content string, decode func(*document) (T, Warnings, error)) error {
	d, err := parse("f", content, anyName)
	if err == nil {
		_, _, err = decode(d)
	}
	return err
}
