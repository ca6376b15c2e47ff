package cli

import (
	"inflight/internal/statedir"
	"inflight/ui"
)

const promptsVersion = 1

// promptFile holds the prompts that the spawn form can recall.
type promptFile struct {
	Version int      `json:"version"`
	Prompts []string `json:"prompts"` // oldest first
}

func rememberPrompts(options *ui.Options) {
	path := statedir.Path("prompts.json")
	if path == "" {
		return
	}
	options.LoadPrompts = func() []string {
		prompts, _ := loadPrompts(path) // saving reports it
		return prompts
	}
	options.SavePrompts = func(prompts []string) error { return savePrompts(path, prompts) }
}

func loadPrompts(path string) ([]string, error) {
	file, err := statedir.Read[promptFile](path, promptsVersion)
	return file.Prompts, err
}

func savePrompts(path string, prompts []string) error {
	return statedir.Update(path, promptsVersion, func(promptFile) promptFile { return promptFile{promptsVersion, prompts} })
}
