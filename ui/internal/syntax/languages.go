package syntax

import (
	"strings"
	"sync"

	"github.com/alecthomas/chroma/v2"
)

// language has the few rules that our five colours need. Chroma's own lexers are not imported
// because they are all loaded when the program starts, which costs every command 10 ms.
type language struct {
	names    string // as a code fence or a file's extension gives them
	comment  string // patterns, like the next two
	literal  string
	key      string
	keywords string

	once  sync.Once
	built chroma.Lexer
}

const (
	slashComment = `//[^\n]*|/\*[\s\S]*?(\*/|\z)`
	hashComment  = `(?<!\S)#[^\n]*`
	doubleQuoted = `"(\\.|[^"\\\n])*"`
	quoted       = doubleQuoted + `|'(\\.|[^'\\\n])*'`
	withCharRune = doubleQuoted + `|'(\\[^'\n]+|[^'\\\n])'`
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
	{names: "json jsonl jsonc", comment: slashComment, literal: doubleQuoted, key: doubleQuoted + `(?=\s*:)`, keywords: "false null true"},
	{names: "yaml yml", comment: hashComment, literal: quoted, key: `[\w./-]+(?=:(\s|\z))`, keywords: "false null true"},
	{names: "toml ini tf hcl env", comment: hashComment, literal: quoted, key: `^\[[^\n]*\]|[\w.-]+(?=[ \t]*=)`, keywords: "false true"},
}

func (l *language) lexer() chroma.Lexer {
	l.once.Do(func() { l.built = chroma.Coalesce(chroma.MustNewLexer(&chroma.Config{}, l.rules)) })
	return l.built
}

func (l *language) rules() chroma.Rules {
	root := []chroma.Rule{{Pattern: `\s+`, Type: chroma.Text}, {Pattern: l.comment, Type: chroma.Comment}}
	if l.key != "" {
		root = append(root, chroma.Rule{Pattern: l.key, Type: chroma.NameTag})
	}
	return chroma.Rules{"root": append(root,
		chroma.Rule{Pattern: l.literal, Type: chroma.LiteralString},
		chroma.Rule{Pattern: `(` + strings.ReplaceAll(l.keywords, " ", "|") + `)\b`, Type: chroma.Keyword},
		chroma.Rule{Pattern: `\d[\w.]*`, Type: chroma.LiteralNumber},
		chroma.Rule{Pattern: `\w+(?=\()`, Type: chroma.NameFunction},
		chroma.Rule{Pattern: `\w+|.`, Type: chroma.Text},
	)}
}
