package compat

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// addGoAPI lists what other modules can import. Its constants are the annotations, holds, reasons and phases.
func addGoAPI(o offer) error {
	positions, packages := token.NewFileSet(), map[string][]*ast.File{}
	err := fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && name != "." && (entry.Name()[0] == '.' || slices.Contains([]string{"internal", "test", "testdata", "vendor"}, entry.Name())):
			return fs.SkipDir
		case !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go"):
			return nil
		}
		file, err := parser.ParseFile(positions, filepath.Join(root, name), nil, parser.SkipObjectResolution)
		if err == nil && file.Name.Name != "main" {
			packages[path.Dir(name)] = append(packages[path.Dir(name)], file)
		}
		return err
	})
	for folder, files := range packages {
		addConstants(o, folder, positions, files)
		for _, file := range files {
			addDeclarations(o, folder, file)
		}
	}
	return err
}

func addConstants(o offer, folder string, positions *token.FileSet, files []*ast.File) {
	// Imports stay unresolved, which takes no time. A constant that needed one would show as changed.
	checked, _ := (&types.Config{IgnoreFuncBodies: true, Error: func(error) {}}).Check(folder, positions, files, nil)
	for _, name := range checked.Scope().Names() {
		if constant, ok := checked.Scope().Lookup(name).(*types.Const); ok && constant.Exported() {
			o.add("go %s const %s %s = %s", folder, name, types.TypeString(constant.Type(), types.RelativeTo(checked)), constant.Val().ExactString())
		}
	}
}

func addDeclarations(o offer, folder string, file *ast.File) {
	ast.Inspect(file, func(node ast.Node) bool {
		switch node := node.(type) {
		case *ast.File:
			return true
		case *ast.GenDecl:
			return node.Tok != token.CONST
		case *ast.FuncDecl:
			if node.Name.IsExported() {
				o.add("go %s func %s%s%s%s", folder, typesOf(node.Recv), node.Name, typesOf(node.Type.Params), typesOf(node.Type.Results))
			}
		case *ast.TypeSpec:
			if node.Name.IsExported() {
				addType(o, folder, node)
			}
		case *ast.ValueSpec:
			for _, name := range node.Names {
				if name.IsExported() {
					o.add("go %s var %s", folder, name)
				}
			}
		}
		return false
	})
}

func addType(o offer, folder string, spec *ast.TypeSpec) {
	structure, ok := spec.Type.(*ast.StructType)
	if !ok {
		o.add("go %s type %s %s", folder, spec.Name, types.ExprString(spec.Type))
		return
	}
	o.add("go %s type %s struct", folder, spec.Name)
	for _, field := range structure.Fields.List {
		if len(field.Names) == 0 {
			o.add("go %s type %s embeds %s", folder, spec.Name, types.ExprString(field.Type))
		}
		for _, name := range field.Names {
			if name.IsExported() {
				o.add("go %s type %s field %s %s", folder, spec.Name, name, types.ExprString(field.Type))
			}
		}
	}
}

// typesOf leaves out the names of parameters, which no caller depends on.
func typesOf(list *ast.FieldList) string {
	if list == nil {
		return ""
	}
	var names []string
	for _, field := range list.List {
		names = append(names, slices.Repeat([]string{types.ExprString(field.Type)}, max(1, len(field.Names)))...)
	}
	return "(" + strings.Join(names, ", ") + ")"
}
