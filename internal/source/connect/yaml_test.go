package connect

import (
	"regexp"
	"testing"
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
	for _, seed := range []string{"password: *hunter2", "hunter2", "a: b\na: hunter2", "a: [hunter2", "a: !!int hunter2", "a: [{a: {a: b}}]"} {
		f.Add(seed)
	}
	fixed := regexp.MustCompile(`^file is not a valid YAML mapping(, near line \d+|; quote any value that starts with a symbol)$`)
	f.Fuzz(func(t *testing.T, content string) {
		root, err := ParseYAML("file", content)
		if err != nil && !fixed.MatchString(err.Error()) {
			t.Errorf("got %v", err)
		}
		if root.Text("a") != "" && (len(root.Mapping("a")) > 0 || len(root.List("a")) > 0) {
			t.Error("one value has two shapes")
		}
	})
}
