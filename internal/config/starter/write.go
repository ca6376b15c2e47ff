package starter

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

type file struct{ name, content string }

// writeAllThen makes dir and the files in it, and then calls finish. If any of that fails, it leaves none of the files.
func writeAllThen(dir string, files []file, finish func() error) (err error) {
	var taken, written []string
	for _, f := range files {
		if _, err := os.Lstat(filepath.Join(dir, f.name)); err == nil {
			taken = append(taken, f.name)
		}
	}
	if len(taken) > 0 {
		return fmt.Errorf("nothing was written, because these already exist in %s: %s; move them, or choose another name", dir, strings.Join(taken, ", "))
	}
	defer func() {
		if err != nil {
			for _, path := range written {
				_ = os.Remove(path)
			}
			err = fmt.Errorf("nothing was written: %w", err)
		}
	}()
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	for _, f := range files {
		out, err := os.OpenFile(filepath.Join(dir, f.name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if err != nil {
			return err
		}
		written = append(written, out.Name())
		_, err = out.WriteString(f.content)
		if err := errors.Join(err, out.Close()); err != nil {
			return err
		}
	}
	return finish()
}
