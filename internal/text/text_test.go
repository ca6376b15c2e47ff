package text

import (
	"strings"
	"testing"
	"unicode/utf8"
)

const hostile = "a\x1b[2Jb\x1b]52;c;eA==\ac\rd\u009be\u202ef\xff\r\ng\th\x1b"

func TestControlsBecomeVisible(t *testing.T) {
	if got, want := Line(hostile), "a␛[2Jb␛]52;c;eA==␇c␍d�e�f� g h␛"; got != want {
		t.Errorf("Line: %q", got)
	}
	if got := Block("a\r\n\tb"); got != "a\n    b" {
		t.Errorf("Block: %q", got)
	}
}

func TestOrdinaryTextIsUntouched(t *testing.T) {
	const s = "審查員 🎙️ 👨\u200d👩\u200d👧 e\u0301 match[]"
	if got := Line(s); got != s {
		t.Errorf("got %q", got)
	}
}

func FuzzClean(f *testing.F) {
	f.Add(hostile)
	f.Fuzz(func(t *testing.T, s string) {
		for _, got := range []string{Line(s), strings.ReplaceAll(Block(s), "\n", "")} {
			if strings.ContainsFunc(got, Unsafe) || !utf8.ValidString(got) || Line(got) != got {
				t.Fatalf("%q became %q", s, got)
			}
		}
	})
}

func TestAPlaceInTheQueueIsAnOrdinal(t *testing.T) {
	for position, want := range map[int]string{1: "1st", 2: "2nd", 4: "4th", 11: "11th", 23: "23rd", 112: "112th", 1001: "1,001st"} {
		if got := InQueue(position, "a slot"); got != want+", waits for a slot" {
			t.Errorf("%d: %q", position, got)
		}
	}
}
