package oci

import (
	"strings"
	"testing"
)

func TestTheControllerManagersFileKeepsEachValueAsTyped(t *testing.T) {
	const plain = "auth:\n  passphrase: word\n"
	for file, want := range map[string]string{
		"\ufeff" + strings.ReplaceAll(plain, "\n", "\r\n"):                   "word",
		"\xff\xfe" + strings.Join(strings.Split(plain, ""), "\x00") + "\x00": "word",

		"auth: {passphrase: 0123}":                                  "0123",
		"auth: {passphrase: yes}":                                   "yes",
		"auth: {passphrase: 1e3}":                                   "1e3",
		"auth: {passphrase: 2030-01-01}":                            "2030-01-01",
		"auth: {passphrase: false}":                                 "false",
		"auth: {passphrase: null}":                                  "",
		"auth: {passphrase: [a, list]}":                             "",
		"auth: {passphrase: !!binary d29yZA==}":                     "word",
		`auth: {passphrase: "a#b: \"c\"\\"} # a comment`:            `a#b: "c"\`,
		"auth:\n  passphrase: 'it''s'":                              "it's",
		"auth:\n  passphrase: |\n    block\n":                       "block",
		"AUTH:\n  Pass_Phrase: word\n  colour: blue":                "word",
		"{\n\t\"auth\": {\"passphrase\": \"a/b\\u0026\"}\n}":        "a/b&",
		`{"auth": {"passphrase": "a\/b"}}`:                          "a/b",
		"# nothing yet":                                             "",
		"auth: [passphrase, word]":                                  "",
		"other: {passphrase: word}":                                 "",
		plain + "passphrase: top":                                   "top",
		plain + "passphrase: false":                                 "word",
		plain + "passphrase:":                                       "word",
		plain + "---\npassphrase: second":                           "word",
		plain + "---\n`not YAML":                                    "word",
		plain + "  passphrase: later":                               "later",
		plain + "auth: {passphrase: later}":                         "later",
		plain + "auth: {user: u}":                                   "",
		plain + "vcn: a\nvcn: b\n1: {a: b, a: c}":                   "word",
		"a: &x {passphrase: word}\nauth: *x":                        "word",
		"a: &x {passphrase: word}\nauth: {<<: *x}":                  "word",
		"a: &x {passphrase: word}\nauth: {<<: *x, passphrase: own}": "own",
		"a: &x {passphrase: word}\nauth: {passphrase: own, <<: *x}": "word",
	} {
		got, err := fileIn(asSecret(map[string]string{"cloud-provider.yaml": file}))
		if err != nil || got.Value("passphrase") != want {
			t.Errorf("%q: got %q, %v; want %q", file, got.Value("passphrase"), err, want)
		}
	}
}
