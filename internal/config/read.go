package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const maxFileBytes = 16 << 20

// ReadText returns a file that a person wrote as UTF-8 with LF line ends, however it was saved.
func ReadText(path string) (string, error) { return readText(path, maxFileBytes) }

func readText(path string, limit int64) (string, error) {
	if scheme, _, remote := strings.Cut(path, "://"); remote && !strings.Contains(scheme, "/") {
		return "", &Problem{Cause: scheme + ":// sources are not supported; download the file and give its path"}
	}
	data, err := readUpTo(ExpandHome(path), limit+1)
	if err != nil {
		cause := err
		if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
			cause = pathErr.Err
		}
		return "", &Problem{File: path, Cause: "cannot read it: " + cause.Error(), Err: err}
	}
	if int64(len(data)) > limit {
		return "", &Problem{File: path, Cause: fmt.Sprintf("it is larger than the limit of %d bytes; is this the right file?", limit)}
	}
	return decodeText(path, data)
}

func readUpTo(path string, limit int64) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, limit))
}

func decodeText(path string, data []byte) (string, error) {
	data, _, err := transform.Bytes(unicode.BOMOverride(unmarkedEncoding(data)), data)
	if err != nil {
		return "", &Problem{File: path, Cause: "it is not text; save it as UTF-8"}
	}
	content := strings.NewReplacer("\r\r\n", "\n", "\r\n", "\n", "\r", "\n").Replace(string(data))
	content = strings.TrimSuffix(content, "\x1a") // the end mark that some Windows tools append
	lines := strings.Split(content, "\n")
	for i, line := range lines {
		if !utf8.ValidString(line) || strings.ContainsRune(line, 0) {
			return "", &Problem{File: path, Line: i + 1, Cause: "this line is not UTF-8 text; save the file as UTF-8"}
		}
		lines[i] = strings.TrimLeft(line, "\ufeff") // joining files leaves marks in the middle too
	}
	return strings.Join(lines, "\n"), nil
}

// unmarkedEncoding decodes a file that has no byte order mark. That is UTF-8, but the first release
// also read UTF-16, which shows in the zero half of a first ASCII character.
func unmarkedEncoding(data []byte) transform.Transformer {
	switch bytes.IndexByte(data, 0) {
	case 0:
		return unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM).NewDecoder()
	case 1:
		return unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM).NewDecoder()
	}
	return transform.Nop
}
