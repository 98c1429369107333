package main

import (
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/infra"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/internal/source/connect"
	"nodecleanup.dev/node-cleanup/internal/source/webhook"
	"nodecleanup.dev/node-cleanup/test/conformance"
	"nodecleanup.dev/node-cleanup/test/doubles"
	"nodecleanup.dev/node-cleanup/test/doubles/webhookdouble"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func write(t *testing.T, path, content string) { must(t, os.WriteFile(path, []byte(content), 0o600)) }

func sample(t *testing.T) string {
	raw, err := os.ReadFile("inventory.json")
	must(t, err)
	return string(raw)
}

func withID(id string) *nodes.Node { return &nodes.Node{Name: id, ProviderID: "inventory://" + id} }

func newRig(t *testing.T, scope string) *conformance.Rig {
	return conformance.NewRig(t, conformance.Target{
		Traits: webhook.Traits(),
		Start:  func(fleet *doubles.Fleet) doubles.Double { return webhookdouble.Start(fleet) },
		New: func(env *connect.Env) (infra.Provider, error) {
			return webhook.New(v1alpha1.WebhookSource{ProviderIDPrefixes: []string{"inventory://"}, Scope: scope}, env)
		},
	})
}

func startExample(t *testing.T) (files handler, secret map[string][]byte) {
	dir := t.TempDir()
	files = handler{inventoryFile: filepath.Join(dir, "inventory.json"), tokenFile: filepath.Join(dir, "token")}
	write(t, files.inventoryFile, sample(t))
	write(t, files.tokenFile, "\ufeffsome-token\r\n")
	server := httptest.NewServer(files.routes())
	t.Cleanup(server.Close)
	return files, map[string][]byte{"url": []byte(server.URL), "token": []byte("some-token")}
}

func TestVerdictsFollowTheFiles(t *testing.T) {
	const nothing = "Unknown Unknown Unknown Unknown Unknown Unknown"
	whole := sample(t)
	for name, c := range map[string]struct{ inventory, token, want string }{
		"the sample":             {whole, "some-token", "Running Stopped Gone Gone Running Gone"},
		"saved on Windows":       {"\ufeff" + strings.ReplaceAll(whole, "\n", "\r\n"), "some-token", "Running Stopped Gone Gone Running Gone"},
		"not marked complete":    {strings.Replace(whole, `"complete": true,`, "", 1), "some-token", "Running Stopped Gone Unknown Running Unknown"},
		"half written":           {whole[:len(whole)/2], "some-token", nothing},
		"no machines field":      {`{"complete":true}`, "some-token", nothing},
		"an id twice":            {strings.Replace(whole, "rack1-03", "rack1-01", 1), "some-token", nothing},
		"a misspelt providerID":  {strings.Replace(whole, "providerID", "provider", 1), "some-token", nothing},
		"of another scope":       {strings.Replace(whole, "{", `{"scope":"south",`, 1), "some-token", nothing},
		"the token was replaced": {whole, "new-token", nothing},
		"an empty token":         {whole, "\n", nothing},
	} {
		files, secret := startExample(t)
		rig := newRig(t, "")
		must(t, rig.Connect(secret, v1alpha1.MatchByName))
		conformance.Expect(t, "at first", rig.Look(withID("rack1-09"))[0], v1alpha1.VerdictGone, v1alpha1.EvidenceAbsent)
		write(t, files.inventoryFile, c.inventory)
		write(t, files.tokenFile, c.token)
		var got []string
		for _, finding := range rig.Look(withID("RACK1-01"), withID("rack1-02"), withID("rack1-03"), withID("rack1-09"), &nodes.Node{Name: "worker-1"}, &nodes.Node{Name: "worker-9"}) {
			got = append(got, string(finding.Verdict))
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s: got %v, want %s", name, got, c.want)
		}
	}
}

func TestItDoesNotStartWithoutItsFiles(t *testing.T) {
	files, _ := startExample(t)
	missing := filepath.Join(t.TempDir(), "missing")
	for flag, broken := range map[string]handler{"-token-file": {files.inventoryFile, missing}, "-inventory": {missing, files.tokenFile}} {
		if err := serve(broken, "127.0.0.1:0", "", ""); !strings.HasPrefix(err.Error(), flag) {
			t.Errorf("got %v, want an error about %s", err, flag)
		}
	}
}
