package main

import (
	"go/ast"
	"go/parser"
	"go/token"
	"path/filepath"
	"slices"
	"strings"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
)

// addConstants makes a section of each commented block of constants: the holds, reasons, conditions and annotations.
func addConstants(p *page, folder string) error {
	for _, name := range []string{"reasons.go", "annotations.go"} {
		file, err := parser.ParseFile(token.NewFileSet(), filepath.Join(folder, name), nil, parser.ParseComments)
		if err != nil {
			return err
		}
		for _, declaration := range file.Decls {
			if block, ok := declaration.(*ast.GenDecl); ok && block.Tok == token.CONST && block.Doc != nil {
				addBlock(p, block)
			}
		}
	}
	return nil
}

func addBlock(p *page, block *ast.GenDecl) {
	comment := strings.TrimSpace(block.Doc.Text())
	title := comment
	if end := strings.IndexAny(comment, ".,"); end >= 0 {
		title = comment[:end]
	}
	if p.paragraph("## %s", title); comment != title+"." {
		p.paragraph("%s", strings.TrimPrefix(comment, title+". "))
	}

	head, rows := []string{"Name", "Meaning"}, [][]string{}
	for _, spec := range block.Specs {
		constant := spec.(*ast.ValueSpec)
		literal, ok := constant.Values[0].(*ast.BasicLit)
		if !ok {
			continue
		}
		name, value := constant.Names[0].Name, strings.Trim(literal.Value, `"`)
		row := []string{code(value), strings.TrimPrefix(constant.Doc.Text(), name+" ")}
		if strings.HasPrefix(name, "Hold") {
			head, row = []string{"Name", "Meaning", "Can be approved"}, append(row, map[bool]string{true: "yes", false: "no"}[v1alpha1.Hold(value).Approvable()])
		}
		rows = append(rows, row)
	}
	if !slices.ContainsFunc(rows, func(row []string) bool { return row[1] != "" }) {
		p.paragraph("[How it decides](../how-it-decides.md) says when each applies.")
		for i := range rows {
			rows[i] = slices.Delete(rows[i], 1, 2)
		}
		head = slices.Delete(head, 1, 2)
	}
	p.table(head, rows)
}
