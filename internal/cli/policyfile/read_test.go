package policyfile

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const (
	header  = "apiVersion: nodecleanup.dev/v1alpha1\nkind: NodeCleanupPolicy\n"
	asYAML  = header + "metadata:\n  name: a\nspec:\n  nodeSelector: {}\n  sources:\n  - lease: {}\n  confirmations: 4\n"
	asJSON  = "{\n\t\"apiVersion\": \"nodecleanup.dev\\/v1alpha1\", \"kind\": \"NodeCleanupPolicy\", \"metadata\": {\"name\": \"a\"},\n\t\"spec\": {\"nodeSelector\": {}, \"sources\": [{\"lease\": {}}], \"confirmations\": 4}}"
	aSecret = "kind: Secret\nmetadata: {name: s}\n"
)

// shared is compiled once, as that takes longer than all the cases together.
var shared Contents

func read(t *testing.T, file string) (Contents, error) {
	contents := Contents{schema: shared.schema}
	err := contents.Read(t.Context(), strings.NewReader(file))
	shared.schema = contents.schema
	return contents, err
}

func TestAPolicyIsReadHoweverItWasSaved(t *testing.T) {
	for name, file := range map[string]string{
		"YAML":                asYAML,
		"JSON":                asJSON,
		"a mark and CRLF":     "\ufeff" + strings.ReplaceAll(asYAML, "\n", "\r\n"),
		"UTF-16":              "\xff\xfe" + strings.Join(strings.Split(asYAML, ""), "\x00") + "\x00",
		"no last newline":     strings.TrimSpace(asYAML),
		"among others":        "---\n# nothing\n---\nkind: Namespace\n--- # next\n" + asYAML + "---\n" + aSecret + "---\n",
		"a list":              `{"kind": "List", "items": [` + asJSON + `]}`,
		"an array":            "[" + asJSON + "]",
		"a stream of JSON":    `{"kind": "Namespace"}` + asJSON,
		"as kubectl gets it":  strings.Replace(asYAML, "name: a", "name: a\n  uid: x\n  namespace: z\n  creationTimestamp: null", 1) + "status: {nodes: 3}\n",
		"with an empty field": asYAML + "  mode:\n",
	} {
		contents, err := read(t, file)
		if err != nil || len(contents.Policies) != 1 {
			t.Errorf("%s: %d policies: %v", name, len(contents.Policies), err)
		} else if p := contents.Policies[0]; p.Name != "a" || p.Spec.Confirmations != 4 || p.Spec.Mode != "DryRun" || p.Spec.Sources[0].Lease.SilentFor != "1h" {
			t.Errorf("%s: got %+v", name, p)
		}
	}
}

func TestAMistakeIsNamedAndNoCredentialIs(t *testing.T) {
	for _, test := range [][2]string{
		{asYAML + "  graceWindw: 5m\n", "unknown field spec.graceWindw (the fields there are confirmations,"},
		{strings.Replace(asYAML, "lease: {}", "lease: {SilentFor: 1h}", 1), "spec.sources[0].lease.SilentFor (the fields there are silentFor)"},
		{strings.Replace(asYAML, "name: a", "name: a\n  lables: {}", 1), "unknown field metadata.lables"},
		{strings.Replace(asYAML, "name: a", "name: Workers", 1), "metadata.name"},
		{strings.Replace(asYAML, "4", "1", 1), "greater than or equal to 2"},
		{strings.Replace(asYAML, "4", `"4"`, 1), "must be of type integer"},
		{asYAML + "  graceWindow: 5 m\n", "must be a duration"},
		{strings.Replace(asYAML, "v1alpha1", "v1", 1), `where a policy has "nodecleanup.dev/v1alpha1"`},
		{strings.Replace(asYAML, "Policy", "Polcy", 1), `kind "NodeCleanupPolcy"`},
		{header + "metadata: {name: a}\n", "spec: Required"},
		{asYAML + "---\n" + asYAML, "document 2: two policies are named a"},
		{aSecret + "---\n" + asYAML + "  confirmations: 5\n", `line 13: key "confirmations" already set`},
		{aSecret + "---\n" + asYAML + "\tmode: Manual\n", "line 13"},
		{`{"kind": "Secret", "kind": "List"}`, `duplicate field "kind"`},
		{"hunter2", "it has no kind"},
		{aSecret + "data: {token: hunter2!}", "must be base64"},
		{aSecret + "stringData:\n  token: *hunter2", "not valid YAML"},
		{aSecret + "stringData:\n  token: !!int hunter2", "not valid YAML"},
	} {
		if _, err := read(t, test[0]); err == nil || !strings.Contains(err.Error(), test[1]) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v, want %q", err, test[1])
		}
	}
}

func TestStringDataWinsOverData(t *testing.T) {
	contents, err := read(t, aSecret+"data: {a: b2xk, b: b2xk}\nstringData: {b: new}\n")
	if err != nil || string(contents.Secrets[0].Data["a"]) != "old" || string(contents.Secrets[0].Data["b"]) != "new" {
		t.Errorf("got %+v: %v", contents.Secrets, err)
	}
}

func TestEverySampleIsValid(t *testing.T) {
	samples, _ := filepath.Glob("../../../config/samples/*.yaml")
	if len(samples) == 0 {
		t.Fatal("there are no samples")
	}
	for _, path := range samples {
		sample, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		if contents, err := read(t, string(sample)); err != nil || len(contents.Policies) == 0 {
			t.Errorf("%s: %d policies: %v", path, len(contents.Policies), err)
		}
	}
}
