package syntax

import (
	"regexp"
	"slices"
	"strings"
	"sync"
)

// language has the few rules that our five colours need. Chroma is not used: it loads all its
// lexers when the program starts, which costs every command 10 ms, and it matches by backtracking.
type language struct {
	names    string // as a code fence or a file's extension gives them
	comment  string // patterns, like the next two
	literal  string
	key      string // has a group called name
	keywords string

	once     sync.Once
	compiled *regexp.Regexp
}

const (
	slashComment = `//[^\n]*|/\*[\s\S]*?(\*/|\z)`
	hashComment  = `(^|[ \t])#[^\n]*`
	doubleQuoted = `"(\\.|[^"\\\n])*("|\\?$)`
	quoted       = doubleQuoted + `|'[^'\n]*'`
	withCharRune = doubleQuoted + `|'(\\.[^'\n]{0,8}|[^'\\\n])'`
	backQuoted   = "|`[^`]*`"
)

var languages = []*language{
	{
		names: "go golang", comment: slashComment, literal: withCharRune + backQuoted,
		keywords: "break case chan const continue default defer else fallthrough false for func go goto if import interface iota map nil package range return select struct switch true type var",
	},
	{
		names: "py pyi python python3", comment: `#[^\n]*`, literal: `"""[\s\S]*?"""|'''[\s\S]*?'''|` + quoted,
		keywords: "False None True and as assert async await break class continue def del elif else except finally for from global if import in is lambda nonlocal not or pass raise return try while with yield",
	},
	{
		names: "js jsx mjs cjs javascript ts tsx typescript", comment: slashComment, literal: quoted + backQuoted,
		keywords: "as async await break case catch class const continue default delete do else enum export extends false finally for from function if implements import in instanceof interface let new null of return static switch this throw true try type typeof undefined var void while yield",
	},
	{
		names: "rs rust", comment: slashComment, literal: withCharRune,
		keywords: "as async await break const continue crate dyn else enum false fn for if impl in let loop match mod move mut pub ref return self static struct trait true type unsafe use where while",
	},
	{
		names: "c h cc cpp hpp c++ cs csharp java kt kotlin swift scala proto", comment: slashComment, literal: withCharRune,
		keywords: "abstract bool break case catch char class const continue default do double else enum extends false final float for fun func if implements import int interface let long namespace new null nullptr override package private protected public return static struct switch this throw true try typedef using val var void while",
	},
	{
		names: "rb ruby", comment: hashComment, literal: quoted,
		keywords: "begin case class def do else elsif end ensure false if module nil raise require rescue return self then true unless until when while yield",
	},
	{
		names: "sh bash zsh shell console makefile dockerfile", comment: hashComment, literal: quoted,
		keywords: "case do done elif else esac export fi for function if in local return then until while",
	},
	{
		names: "sql", comment: `--[^\n]*|/\*[\s\S]*?(\*/|\z)`, literal: `'[^'\n]*'`,
		keywords: "(?i:add alter and as begin by column commit create default delete drop exists from group having if in index insert into is join key left limit not null on or order primary references select set table union unique update values where with)",
	},
	{names: "json jsonl jsonc", comment: slashComment, literal: doubleQuoted, key: `(?P<name>"[^"\n]*") *:`, keywords: "false null true"},
	{names: "yaml yml", comment: hashComment, literal: quoted, key: `^[ -]*(?P<name>\w[\w./-]*):( |$)`, keywords: "false null true"},
	{names: "toml ini tf hcl env", comment: hashComment, literal: quoted, key: `^ *(?P<name>\[[^\n]*\])|^ *(?P<name>[\w.-]+) *=`, keywords: "false true"},
}

// token matches one token. Which of its groups took part says what kind it is.
func (l *language) token() *regexp.Regexp {
	l.once.Do(func() {
		kinds := []string{`(?P<comment>` + l.comment + `)`, `(?P<literal>` + l.literal + `)`,
			`(?P<keyword>` + strings.ReplaceAll(l.keywords, " ", "|") + `)\b`, `(?P<number>\d[\w.]*)`, `(?P<name>\w+)\(`, `\w+`}
		if l.key != "" {
			kinds = slices.Insert(kinds, 1, l.key)
		}
		l.compiled = regexp.MustCompile(`(?m)` + strings.Join(kinds, "|"))
	})
	return l.compiled
}
