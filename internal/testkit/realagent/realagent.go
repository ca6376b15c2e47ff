// Package realagent sets up vendors' agents to run against [inflight/internal/testkit/modeltest].
//
// It promises that an agent has a HOME of its own and no real key, and it refuses to set one up
// unless loopback is the only network: call [Isolate] first. The agents are those that .ci/run installs.
package realagent

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"strings"
)

// Name is one of the agents.
type Name string

// The agents.
const (
	Claude   Name = "claude"
	Codex    Name = "codex"
	Gemini   Name = "gemini"
	Opencode Name = "opencode"
)

// All lists the agents.
var All = []Name{Claude, Codex, Gemini, Opencode}

// Agent is how to run one.
type Agent struct {
	Command []string          // as the README gives it; found on Env's PATH
	Env     map[string]string // with HOME and PATH
	files   map[string]string // below HOME
}

func tools() string {
	cache, _ := os.UserCacheDir() // a missing one shows as a missing package
	return filepath.Join(cache, "inflight-ci")
}

// Installed returns the path of a file below node_modules.
func Installed(path string) (string, error) {
	path = filepath.Join(cmp.Or(os.Getenv("INFLIGHT_INTEROP_DIR"), filepath.Join(tools(), "interop")), "node_modules", path)
	if _, err := os.Stat(path); err != nil {
		return "", fmt.Errorf("%w; .ci/run installs it, or set INFLIGHT_INTEROP_DIR", err)
	}
	return filepath.Abs(path)
}

// Setup writes an agent's settings into home. Beyond pointing it at the model and turning off what would
// use the network, they are its defaults.
func Setup(name Name, home, modelURL string) (Agent, error) {
	if !onlyLoopback() {
		return Agent{}, errors.New("a vendor's agent runs only where loopback is the only network")
	}
	describe, known := agents[name]
	if !known {
		return Agent{}, fmt.Errorf("there is no agent %q; there are %v", name, All)
	}
	// opencode's own launcher needs npm's install scripts, so its binary comes first.
	opencode, err := Installed("opencode-" + runtime.GOOS + "-" + strings.Replace(runtime.GOARCH, "amd64", "x64", 1) + "/bin")
	others, othersErr := Installed(".bin")
	a := describe(home, modelURL)
	a.Env["HOME"], a.Env["PATH"] = home, strings.Join([]string{opencode, others, filepath.Join(tools(), "node", "bin"), os.Getenv("PATH")}, ":")
	err = errors.Join(err, othersErr, os.MkdirAll(home, 0o700))
	for file, content := range a.files {
		path := filepath.Join(home, file)
		err = errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o600))
	}
	return a, err
}

func onlyLoopback() bool {
	interfaces, err := net.Interfaces()
	for _, i := range interfaces {
		if i.Flags&net.FlagUp != 0 && i.Flags&net.FlagLoopback == 0 {
			return false
		}
	}
	return err == nil
}

var agents = map[Name]func(home, modelURL string) Agent{
	Claude: func(_, modelURL string) Agent {
		return Agent{Command: []string{"claude-agent-acp"}, Env: map[string]string{
			"ANTHROPIC_BASE_URL": modelURL, "ANTHROPIC_API_KEY": "none", "CLAUDE_CODE_MAX_RETRIES": "0",
			"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1", "DISABLE_TELEMETRY": "1", "DISABLE_AUTOUPDATER": "1", "DISABLE_ERROR_REPORTING": "1",
		}}
	},
	Codex: func(home, modelURL string) Agent {
		return Agent{
			Command: []string{"codex-acp"}, Env: map[string]string{"CODEX_HOME": filepath.Join(home, ".codex"), "MODEL_KEY": "none"},
			files: map[string]string{".codex/config.toml": `model = "gpt-5.5"
model_provider = "scripted"
check_for_update_on_startup = false
analytics.enabled = false

[model_providers.scripted]
name = "scripted"
base_url = "` + modelURL + `/v1"
env_key = "MODEL_KEY"
wire_api = "responses"
request_max_retries = 0
stream_max_retries = 0
`},
		}
	},
	Gemini: func(_, modelURL string) Agent {
		return Agent{
			Command: []string{"gemini", "--acp"},
			Env:     map[string]string{"GOOGLE_GEMINI_BASE_URL": modelURL, "GEMINI_API_KEY": "none", "GEMINI_MODEL": "gemini-2.5-flash", "GEMINI_CLI_TRUST_WORKSPACE": "true"},
			files: map[string]string{".gemini/settings.json": `{"security":{"auth":{"selectedType":"gemini-api-key"}},"telemetry":{"enabled":false},
"privacy":{"usageStatisticsEnabled":false},"general":{"enableAutoUpdate":false,"enableAutoUpdateNotification":false}}`},
		}
	},
	Opencode: func(home, modelURL string) Agent {
		env := map[string]string{"OPENCODE_CONFIG": filepath.Join(home, "opencode.json"), "XDG_CONFIG_HOME": filepath.Join(home, ".config"), "npm_config_offline": "true"}
		for _, name := range []string{"PURE", "DISABLE_AUTOUPDATE", "DISABLE_MODELS_FETCH", "DISABLE_DEFAULT_PLUGINS", "DISABLE_LSP_DOWNLOAD"} {
			env["OPENCODE_"+name] = "1"
		}
		return Agent{Command: []string{"opencode", "acp"}, Env: env, files: map[string]string{
			// Without these two it tries to install its plugin package.
			".config/opencode/node_modules/.keep": "",
			".config/opencode/package-lock.json":  `{"packages":{"":{"dependencies":{"@opencode-ai/plugin":"*"}}}}`,
			"opencode.json": `{"autoupdate":false,"share":"disabled","enabled_providers":["scripted"],"model":"scripted/m","small_model":"scripted/m",
"provider":{"scripted":{"npm":"@ai-sdk/openai-compatible","options":{"baseURL":"` + modelURL + `/v1","apiKey":"none"},
"models":{"m":{"tool_call":true,"cost":{"input":3,"output":15},"limit":{"context":100000,"output":4000}}}}}}`,
		}}
	},
}
