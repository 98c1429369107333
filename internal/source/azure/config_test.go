package azure

import "testing"

func TestTheFileIsReadByTheRulesOfKubernetesYAML(t *testing.T) {
	for written, want := range map[string]string{
		`"0123"`:         "0123",
		`'yes'`:          "yes",
		`a~b.c_d # note`: "a~b.c_d",
		`"a/b\u0026"`:    "a/b&",
		"old\nkey: new":  "new",
		"a\n---\nkey: b": "a",
		"null":           "",
		// A switch may be any of YAML's words for true, and a bare number is a number.
		"yes":  "true",
		"On":   "true",
		"0123": "83",
		"1e3":  "1000",
	} {
		file, err := parseCloudConfig("key: " + written)
		if err != nil || file.Value("key") != want {
			t.Errorf("%q: got %q, %v; want %q", written, file.Value("key"), err, want)
		}
	}
}
