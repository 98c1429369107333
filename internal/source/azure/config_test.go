package azure

import "testing"

func TestTheFileKeepsEachValueAsTyped(t *testing.T) {
	for file, want := range map[string]string{
		`key: "0123"`:         "0123",
		`key: 0123`:           "0123",
		`key: 1e3`:            "1e3",
		`key: yes`:            "yes",
		`key: a~b.c_d # note`: "a~b.c_d",
		`key: "a/b\u0026"`:    "a/b&",
		`key: a\/b`:           `a\/b`,
		`{"key": "a\/b\\/c"}`: `a/b\/c`,
		"key: old\nkey: new":  "new",
		"key: a\n---\nkey: b": "a",
		"key: null":           "",
	} {
		got, err := parseCloudConfig(file)
		if err != nil || got.Value("key") != want {
			t.Errorf("%q: got %q, %v; want %q", file, got.Value("key"), err, want)
		}
	}
}

func TestASwitchTakesAnyOfYAMLsWordsForTrue(t *testing.T) {
	const key = "useManagedIdentityExtension"
	for written, want := range map[string]bool{"true": true, `"True"`: true, "yes": true, "On": true, "y": true, "no": false, "1": false} {
		file, err := parseCloudConfig(key + ": " + written)
		if got := (settings{file: file}).isTrue(key); err != nil || got != want {
			t.Errorf("%s: got %t, %v", written, got, err)
		}
	}
}
