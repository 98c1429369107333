package connect

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	controllers "go.yaml.in/yaml/v2"
)

func TestScalarsStayAsWritten(t *testing.T) {
	for content, want := range map[string]string{
		"pass_word: 0123":                     "0123",
		"pass_word: 1e3 # a comment":          "1e3",
		"Pass-Word: no":                       "no",
		"PASSWORD: other\npass_word: exact":   "exact",
		"a: &x shared\npass_word: *x":         "shared",
		"a: &x {pass_word: merged}\n<<: *x":   "merged",
		"pass_word: |\n  block\nother: value": "block",
		"pass_word: [a, list]":                "",
		"pass_word:":                          "",
	} {
		root, err := ParseYAML("file", content)
		if got := root.Text("pass_word"); err != nil || got != want {
			t.Errorf("%q: got %q, %v; want %q", content, got, err, want)
		}
	}
}

func FuzzErrorsQuoteNothing(f *testing.F) {
	for _, seed := range []string{"password: *hunter2", "hunter2", "a: b\na: hunter2", "a: [hunter2", "a: !!int hunter2", "a: [{a: {a: b}}]", "&x {a: {<<: *x}}", "&x {<<: [*x]}"} {
		f.Add(seed)
	}
	fixed := regexp.MustCompile(`^file is not a valid YAML mapping(, near line \d+; indent with spaces, and put a plain space after each colon|; quote any value that starts with a symbol)$`)
	f.Fuzz(func(t *testing.T, content string) {
		if _, err := ParseLenientYAML("file", content); err != nil && !fixed.MatchString(err.Error()) && !strings.HasSuffix(err.Error(), "settings") {
			t.Errorf("got %v", err)
		}
		root, err := ParseYAML("file", content)
		if err != nil && !fixed.MatchString(err.Error()) {
			t.Errorf("got %v", err)
		}
		if root.Text("a") != "" && (len(root.Mapping("a")) > 0 || len(root.List("a")) > 0) {
			t.Error("one value has two shapes")
		}
	})
}

func TestJSONMayEscapeItsSlashes(t *testing.T) {
	root, err := ParseYAML("file", `{"url": "https:\/\/a.test", "path": "C:\\/x"}`)
	if err != nil || root.Text("url") != "https://a.test" || root.Text("path") != `C:\/x` {
		t.Errorf("got %q and %q, %v", root.Text("url"), root.Text("path"), err)
	}
}

func TestMergesCannotMultiplyALenientFile(t *testing.T) {
	var file strings.Builder
	file.WriteString("base: &base\n")
	for i := range 200 {
		fmt.Fprintf(&file, "  key%d: x\n", i)
	}
	file.WriteString("all: [" + strings.Repeat("{<<: *base}, ", 200) + "]")
	if _, err := ParseLenientYAML("file", file.String()); err == nil || !strings.Contains(err.Error(), "more than 10000 settings") {
		t.Errorf("got %v", err)
	}
}

// The controllers' own version of the library is the reference.
func TestALenientFileMeansWhatItDoesToTheControllers(t *testing.T) {
	for _, content := range []string{
		"",
		"a: 0123",
		"a: old\na: new",
		"# note\n---\na: first\n---\na: second",
		"%YAML 1.1\n---\na: first\n--- # next\n`not YAML",
		"--- {a: first}\n---\n`not YAML",
		"a: |\n  one\n  ---\n  two",
		"x: &x {a: merged}\na: own\n<<: *x",
		"x: &x {a: merged}\n<<: *x\na: own",
		"x: &x {a: first}\ny: &y {a: second}\n<<: [*x, *y]",
		"x: &x {a: old, a: deep}\ny: &y {<<: *x}\n<<: *y",
		"<<: {a: inline}",
		"'<<': {a: quoted}",
	} {
		var want struct{ A string }
		if err := controllers.Unmarshal([]byte(content), &want); err != nil {
			t.Fatalf("%q: %v", content, err)
		}
		root, err := ParseLenientYAML("file", content)
		if got := root.Text("a"); err != nil || got != want.A {
			t.Errorf("%q: got %q, %v; want %q", content, got, err, want.A)
		}
	}
}
