package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"inflight/internal/statedir"
	"inflight/model/wire"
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
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	var file promptFile
	if err := wire.Unmarshal(data, &file); err != nil {
		return nil, fmt.Errorf("%s is damaged (%w); remove it", path, err)
	}
	if file.Version != promptsVersion {
		return nil, fmt.Errorf("%s is of format %d, which this release does not know", path, file.Version)
	}
	return file.Prompts, nil
}

// savePrompts replaces the file whole, and never one that it could not read.
func savePrompts(path string, prompts []string) error {
	if _, err := loadPrompts(path); err != nil {
		return err
	}
	data, err := wire.Marshal(promptFile{promptsVersion, prompts})
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	draft := fmt.Sprintf("%s.%d", path, os.Getpid())
	defer os.Remove(draft)
	if err := os.WriteFile(draft, data, 0o600); err != nil {
		return err
	}
	return os.Rename(draft, path)
}
