package e2e

import (
	"flag"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"inflight/internal/testkit"
)

const promisedAPI = "testdata/api.txt"

var (
	publicPackages = []string{"client", "model", "model/wire", "theme", "ui"}
	promiseAPI     = flag.Bool("promise", false, "add today's exported API to "+promisedAPI)
)

// surface is what the public packages export: a line for each name, and the packages that its type names.
type surface struct {
	lines []string
	needs map[string][]string // by line

	prefix  string
	imports map[string]string // of the file being read, by local name
}

func exportedAPI(t *testing.T) *surface {
	s := &surface{needs: map[string][]string{}}
	for _, dir := range publicPackages {
		sources, _ := filepath.Glob(filepath.Join(root, dir, "*.go"))
		for _, source := range slices.DeleteFunc(sources, func(name string) bool { return strings.HasSuffix(name, "_test.go") }) {
			file, err := parser.ParseFile(token.NewFileSet(), source, nil, parser.SkipObjectResolution)
			testkit.Must(t, err)
			s.read(file)
		}
	}
	return s
}

func (s *surface) read(file *ast.File) {
	s.prefix, s.imports = file.Name.Name+".", map[string]string{}
	for _, spec := range file.Imports {
		imported, _ := strconv.Unquote(spec.Path.Value)
		if s.imports[path.Base(imported)] = imported; spec.Name != nil {
			s.imports[spec.Name.Name] = imported
		}
	}
	ast.FileExports(file)
	for _, declaration := range file.Decls {
		switch d := declaration.(type) {
		case *ast.FuncDecl:
			if d.Recv == nil {
				s.add(d.Name.Name, d.Type)
			} else if receiver := types.ExprString(d.Recv.List[0].Type); ast.IsExported(strings.TrimPrefix(receiver, "*")) {
				s.add("("+receiver+")."+d.Name.Name, d.Type)
			}
		case *ast.GenDecl:
			for _, spec := range d.Specs {
				s.addSpec(spec)
			}
		}
	}
}

func (s *surface) addSpec(spec ast.Spec) {
	switch spec := spec.(type) {
	case *ast.ValueSpec:
		for _, name := range spec.Names {
			s.add(name.Name, spec.Type)
		}
	case *ast.TypeSpec:
		record, isStruct := spec.Type.(*ast.StructType)
		if !isStruct {
			s.add(spec.Name.Name, spec.Type) // an interface is one line, since a new method breaks its implementers
			return
		}
		s.add(spec.Name.Name, ast.NewIdent("struct"))
		for _, field := range record.Fields.List {
			if field.Names == nil {
				s.add(spec.Name.Name+" embeds", field.Type)
			}
			for _, name := range field.Names {
				s.add(spec.Name.Name+"."+name.Name, field.Type)
			}
		}
	}
}

func (s *surface) add(name string, of ast.Expr) {
	line := s.prefix + name
	var needs []string
	if of != nil {
		ast.Inspect(of, func(node ast.Node) bool {
			switch node := node.(type) {
			case *ast.FuncType:
				unname(node.Params)
				unname(node.Results)
			case *ast.SelectorExpr:
				needs = append(needs, s.imports[types.ExprString(node.X)])
			}
			return true
		})
		line += " " + types.ExprString(of)
	}
	s.lines, s.needs[line] = append(s.lines, line), needs
}

// unname drops the names of parameters, which no caller depends on.
func unname(fields *ast.FieldList) {
	if fields == nil {
		return
	}
	var bare []*ast.Field
	for _, field := range fields.List {
		bare = append(bare, slices.Repeat([]*ast.Field{{Type: field.Type}}, max(len(field.Names), 1))...)
	}
	fields.List = bare
}

func TestThePublicAPINamesOnlyItselfAndTheStandardLibrary(t *testing.T) {
	for line, needs := range exportedAPI(t).needs {
		for _, imported := range needs {
			ours, isOurs := strings.CutPrefix(imported, "inflight/")
			standard := imported != "" && !isOurs && !strings.Contains(imported, ".")
			// Key is an alias, so callers name it without the import.
			if !standard && !slices.Contains(publicPackages, ours) && line != "client.Key secret.Key" {
				t.Errorf("%s needs %s", line, imported)
			}
		}
	}
}

func TestWhatWasPromisedIsStillExported(t *testing.T) {
	file, err := os.ReadFile(promisedAPI)
	testkit.Must(t, err)
	promised, exported := strings.FieldsFunc(string(file), func(r rune) bool { return r == '\n' }), exportedAPI(t).lines
	for _, line := range promised {
		if !slices.Contains(exported, line) {
			t.Errorf("gone or changed, though %s promises it: %s", promisedAPI, line)
		}
	}
	if *promiseAPI {
		all := slices.Compact(slices.Sorted(slices.Values(slices.Concat(promised, exported))))
		testkit.Must(t, os.WriteFile(promisedAPI, []byte(strings.Join(all, "\n")+"\n"), 0o600))
	}
}
