package query

import (
	"testing"
	"unicode"
)

func TestCaseFoldsInEveryScript(t *testing.T) {
	for typed, prompt := range map[string]string{
		"überprüfe": "Überprüfe die Liste", "ÜBER": "u\u0308berall", "STRASSE": "die Straße", "οδος": "ΟΔΟΣΤΡΩΜΑ",
		"проверь": "ПРОВЕРЬ логи", "istanbul": "İstanbul", "ısparta": "ISPARTA", "ǆ": "ǅ", "ꮳꮃꭹ": "ᏣᎳᎩ", "検索": "全文検索",
	} {
		if !(Pattern{"", Fold(typed), ""}).Match(prompt) {
			t.Errorf("%q does not find %q", typed, prompt)
		}
	}
	if (Pattern{"", Fold("uber"), ""}).Match("Über") {
		t.Error("an accent is not a matter of case")
	}
}

func TestEveryLetterFoldsAsItsOtherCasesDo(t *testing.T) {
	for r := range rune(unicode.MaxRune) {
		other := unicode.SimpleFold(r)
		if other == r {
			continue
		}
		if folded := Fold(string(r)); folded != Fold(string(other)) || folded != Fold(folded) {
			t.Errorf("%c folds to %q, then to %q, and %c to %q", r, folded, Fold(folded), other, Fold(string(other)))
		}
	}
}
