package text

import "testing"

func TestText(t *testing.T) {
	for _, test := range []struct{ got, want string }{
		{string(Decode([]byte("\ufeffa: 1\r\nb: 2\r\n"))), "a: 1\nb: 2\n"},
		{string(Decode([]byte("\xff\xfea\x00\r\x00\n\x00"))), "a\n"},
		{Line("red\x1b[31m\r\n\ttext\u202e\xff"), "red [31m text ?"},
		{Clip("ééééé", 8), "éé..."},
		{List([]string{"a", "b", "c"}, 2), "a, b and 1 more"},
		{ShellWord("hcloud://1"), "hcloud://1"},
		{ShellWord("a'; rm $x"), `'a'\''; rm $x'`},
		{Sentence("to mend it, run: kubectl get nc"), "to mend it, run: kubectl get nc"},
		// Digests are stored in records and in the ConfigMap of refuted verdicts.
		{Digest("hcloud", "hcloud://1"), "cf122e48fb1f"},
	} {
		if test.got != test.want {
			t.Errorf("got %q, want %q", test.got, test.want)
		}
	}
}

func TestSameGistIgnoresRequestIDsButNotStatusCodes(t *testing.T) {
	if !SameGist("500 for request 7f3a9c21 from 127.0.0.1:40312", "500 for request 0b44e817 from 127.0.0.1:51000") || SameGist("status 401", "status 503") {
		t.Error("request ids and ports should be ignored, and nothing else")
	}
}
