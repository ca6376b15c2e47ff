// Package agents runs Claude Code, Codex, Gemini and opencode through the built binary, against a
// scripted model, where loopback is the only network. Its tests are behind the interop tag.
package agents
