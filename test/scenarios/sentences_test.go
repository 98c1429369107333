package scenarios

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

// threeWords tells a sentence, or a part of one, from a key, a format or a path.
var threeWords = regexp.MustCompile(`[A-Za-z]{2}\S* \S+ \S*[A-Za-z]{2}`)

// writeSentences lists the sentences in the string literals of all Go files under a folder, but for tests.
func writeSentences(t *testing.T, out *strings.Builder, root string) {
	err := filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
		if err != nil {
			return err
		}
		if sentences := sentencesIn(file); len(sentences) > 0 {
			name := filepath.ToSlash(strings.TrimPrefix(path, root+string(filepath.Separator)))
			fmt.Fprintf(out, "\n%s\n    %s\n", name, strings.Join(sentences, "\n    "))
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}

func sentencesIn(file *ast.File) (sentences []string) {
	ast.Inspect(file, func(node ast.Node) bool {
		if _, isField := node.(*ast.Field); isField {
			// Its only string is a tag.
			return false
		}
		expression, ok := node.(ast.Expr)
		if !ok {
			return true
		}
		words, hasLiteral := wordsOf(expression)
		if hasLiteral && threeWords.MatchString(words) {
			sentences = append(sentences, strings.Join(strings.Fields(words), " "))
			return false
		}
		return true
	})
	return sentences
}

// wordsOf joins a chain of strings, with the parts that are no literals in braces.
func wordsOf(expression ast.Expr) (words string, hasLiteral bool) {
	switch e := expression.(type) {
	case *ast.BasicLit:
		if unquoted, err := strconv.Unquote(e.Value); err == nil && e.Kind == token.STRING {
			return unquoted, true
		}
	case *ast.BinaryExpr:
		if e.Op == token.ADD {
			left, inLeft := wordsOf(e.X)
			right, inRight := wordsOf(e.Y)
			return left + right, inLeft || inRight
		}
	}
	return "{" + types.ExprString(expression) + "}", false
}
