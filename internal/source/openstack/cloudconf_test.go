package openstack

import (
	"maps"
	"testing"
)

func TestCloudConfForgivesWhatGcfgRefuses(t *testing.T) {
	for file, want := range map[string]settings{
		"[Global]\nuser_id = u":                          {"userid": "u"},
		"[Global]\nca-file = C:\\certs\\new.pem":         {"cafile": `C:\certs\new.pem`},
		"[Global]\npassword = \"a\\qb\"":                 {"password": `a\qb`},
		"[Global]\npassword = caf\xe9":                   {"password": "caf\xe9"},
		"stray = 1\n[Global]\nregion = r":                {"region": "r"},
		"[Global] region = x\nregion = r":                {"region": "r"},
		"[Global\nregion = r":                            {"region": "r"},
		"[Global]\nregion = r\n[Route]\nnot a \"setting": {"region": "r"},
	} {
		if got, err := parseCloudConf(file); err != nil || !maps.Equal(got, want) {
			t.Errorf("%q: got %q, %v; want %q", file, got, err, want)
		}
	}
}

func TestCloudConfTakesEveryGlobalSectionAndNoOther(t *testing.T) {
	for file, want := range map[string]settings{
		"[Global]\nregion = a\n[Route]\nregion = b\n[GLOBAL]\nuser-id = u": {"region": "a", "userid": "u"},
		"[Global]\nregion = a\n[Global \"other\"]\nregion = b":             {"region": "a"},
		"[Global]\n\ttls-insecure ; a = b\n  # region = a":                 {"insecure": "true"},
		"[Global]\ntenant-id = a\nproject-id = 'b'":                        {"projectid": "b"},
		"[Global]\nregion = a \\\n  b\\\n[c]":                              {"region": "a   b[c]"},
		"[Global]\nregion =":                                               {"region": ""},
	} {
		if got, err := parseCloudConf(file); err != nil || !maps.Equal(got, want) {
			t.Errorf("%q: got %q, %v; want %q", file, got, err, want)
		}
	}
}
