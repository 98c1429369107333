package main

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"strings"
	"testing"

	"k8s.io/kube-openapi/pkg/validation/spec"
	"k8s.io/kube-openapi/pkg/validation/strfmt"
	"k8s.io/kube-openapi/pkg/validation/validate"
	"sigs.k8s.io/yaml"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/test/conformance"
	"nodecleanup.dev/node-cleanup/test/doubles"
	"nodecleanup.dev/node-cleanup/test/loopback"
)

// contract is the OpenAPI file, with references resolved.
type contract struct{ root any }

func loadContract(t *testing.T) contract {
	raw, err := os.ReadFile("../../docs/sources/webhook.openapi.yaml")
	must(t, err)
	var root any
	must(t, yaml.UnmarshalStrict(raw, &root))
	return contract{resolve(root, root)}
}

func at(node any, path ...string) any {
	for _, key := range path {
		fields, _ := node.(object)
		node = fields[key]
	}
	return node
}

// resolve inlines references, which the validator cannot follow, and forbids the fields that the file does not describe.
func resolve(root, node any) any {
	fields, ok := node.(object)
	if !ok {
		return node
	}
	if ref, ok := fields["$ref"].(string); ok {
		return resolve(root, at(root, strings.Split(ref, "/")[1:]...))
	}
	resolved := object{}
	for key, value := range fields {
		resolved[key] = resolve(root, value)
	}
	if fields["type"] == "object" {
		resolved["additionalProperties"] = false
	}
	return resolved
}

// check holds a body to the schema that the operation has in that place.
func (c contract) check(path, mediaType string, body []byte, place ...string) error {
	found := at(at(at(c.root, "paths", path, "post"), place...), "content", mediaType, "schema")
	if found == nil {
		return fmt.Errorf("%s has no %v of type %q", path, place, mediaType)
	}
	var schema spec.Schema
	var value any
	encoded, _ := json.Marshal(found)
	if err := json.Unmarshal(encoded, &schema); err != nil {
		return err
	}
	if err := json.Unmarshal(body, &value); err != nil {
		return err
	}
	return validate.AgainstSchema(&schema, value, strfmt.Default)
}

// interpose reconnects the rig through a proxy that checks each request and reply, and notes which it saw.
func (c contract) interpose(t *testing.T, rig *conformance.Rig, secret map[string][]byte) map[string]bool {
	upstream, err := url.Parse(string(secret["url"]))
	must(t, err)
	proxy := httputil.NewSingleHostReverseProxy(upstream)
	proxy.Transport = trusting(secret["ca.crt"])
	seen := map[string]bool{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		question, _ := io.ReadAll(r.Body)
		if err := c.check(r.URL.Path, r.Header.Get("Content-Type"), question, "requestBody"); err != nil || r.Method != http.MethodPost {
			t.Errorf("%s %s: %v", r.Method, r.URL.Path, err)
		}
		r.Body = io.NopCloser(bytes.NewReader(question))
		answer := httptest.NewRecorder()
		proxy.ServeHTTP(answer, r)
		status := fmt.Sprint(answer.Code)
		if at(c.root, "paths", r.URL.Path, "post", "responses", status) == nil {
			status = "default"
		}
		if err := c.check(r.URL.Path, answer.Header().Get("Content-Type"), answer.Body.Bytes(), "responses", status); err != nil {
			t.Errorf("reply %d to %s: %v", answer.Code, r.URL.Path, err)
		}
		seen[r.URL.Path+" "+status] = true
		w.WriteHeader(answer.Code)
		_, _ = answer.Body.WriteTo(w)
	}))
	t.Cleanup(server.Close)
	must(t, rig.Connect(map[string][]byte{"url": []byte(server.URL), "token": secret["token"]}, v1alpha1.MatchByName, v1alpha1.MatchByAddress, v1alpha1.MatchBySystemUUID))
	return seen
}

func trusting(ca []byte) http.RoundTripper {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(ca)
	return &http.Transport{DialContext: loopback.Dial, TLSClientConfig: &tls.Config{RootCAs: roots}}
}

func expectSeen(t *testing.T, seen map[string]bool, exchanges ...string) {
	t.Helper()
	for _, exchange := range exchanges {
		if !seen[exchange] {
			t.Errorf("never checked %s, only %v", exchange, seen)
		}
	}
}

func TestClientAndDoubleKeepToTheOpenAPIFile(t *testing.T) {
	rig := newRig(t, "north")
	seen := loadContract(t).interpose(t, rig, rig.Double.Secret())
	asked := []*nodes.Node{{Name: "no-id"}, rig.Node(doubles.NewMachine(9999)), rig.Node(doubles.NewMachine(9999))}
	// Enough for a second page, and for several batches.
	for number := range 1001 {
		machine := doubles.NewMachine(number)
		machine.Place, machine.State = "north", doubles.State(number%5)
		rig.Fleet.Put(machine)
		asked = append(asked, rig.Node(machine))
	}
	conformance.Expect(t, "through the proxy", rig.LookDirect(asked...)[1], v1alpha1.VerdictGone, v1alpha1.EvidenceAbsent)
	for _, fault := range []doubles.Fault{doubles.Unauthorized, doubles.Forbidden, doubles.Throttled} {
		rig.Fleet.SetFault(fault)
		rig.Look(asked[:2]...)
	}
	expectSeen(t, seen, "/v1/lookup 200", "/v1/list 200", "/v1/lookup default", "/v1/list default", "/v1/list 429")
}

func TestExampleKeepsToTheOpenAPIFile(t *testing.T) {
	files, secret := startExample(t)
	rig := newRig(t, "")
	seen := loadContract(t).interpose(t, rig, secret)
	for _, content := range []string{sample(t), `{"machines":[]}`, `{`} {
		write(t, files.inventoryFile, content)
		rig.Look(withID("rack1-01"), withID("rack1-03"), withID("rack1-09"), &nodes.Node{Name: "worker-1"})
	}
	expectSeen(t, seen, "/v1/lookup 200", "/v1/list 200", "/v1/lookup default", "/v1/list default")
}

func TestTheOpenAPIFileRefusesWhatItShould(t *testing.T) {
	c := loadContract(t)
	for result, valid := range map[string]bool{
		`{"providerID":"x://1","outcome":"Absent"}`:                                 true,
		`{"providerID":"x://1"}`:                                                    false,
		`{"providerID":"x://1","outcome":"Missing"}`:                                false,
		`{"providerID":"x://1","outcome":"Absent","undocumented":1}`:                false,
		`{"providerID":"x://1","outcome":"Found","machine":{"providerID":"x://1"}}`: false,
	} {
		body := fmt.Appendf(nil, `{"apiVersion":%q,"results":[%s]}`, apiVersion, result)
		if err := c.check("/v1/lookup", "application/json", body, "responses", "200"); (err == nil) != valid {
			t.Errorf("%s: got %v", result, err)
		}
	}
}
