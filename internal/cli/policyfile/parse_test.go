package policyfile

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
)

func TestDocumentsAreReadAsKubectlReadsThem(t *testing.T) {
	for file, want := range map[string]string{
		"a: yes\nb: 0123\nc: 1e3\nd: '0123'\ne: 2030-01-01": `[{"a":true,"b":83,"c":1000,"d":"0123","e":"2030-01-01"}]`,
		"---\n---\na: 1\n--- # next\n\n---\nb: 2\n...\n":    `[{"a":1},{"b":2}]`,
		"a: |\n  x\n  ---\n---\nb: |+\n  y\n\n":             `[{"a":"x\n---\n"},{"b":"y\n\n"}]`,
		"a: |\n  no last newline":                           `[{"a":"no last newline\n"}]`,
		"{\"a\": 1}\n---\n{\"b\": 2}":                       `[{"a":1},{"b":2}]`,
		"{a: 1} # flow":                                     `[{"a":1}]`,
		`[{"a": 1}] null {"b": "\ud83d\ude00"}`:             "[[{\"a\":1}],{\"b\":\"\U0001F600\"}]",
		"# nothing":                                         `null`,
	} {
		documents, err := parse([]byte(file))
		if got, _ := json.Marshal(documents); err != nil || string(got) != want {
			t.Errorf("%q: got %s, %v; want %s", file, got, err, want)
		}
	}
}

func TestLinesAreCountedFromTheTopOfTheFile(t *testing.T) {
	for _, before := range []string{"", "---\n", "a: 1\n---\n", "---\n---\n---\n", "\n\n--- # next\n# note\n---\n---\na: 1\n\n---\n"} {
		want := fmt.Sprintf(`line %d: key "b" already set`, strings.Count(before, "\n")+2)
		if _, err := parse([]byte(before + "b: 1\nb: 2\n")); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("after %q: got %v, want %s", before, err, want)
		}
	}
}
