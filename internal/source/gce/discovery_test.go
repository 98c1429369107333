package gce

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/infra"
	"nodecleanup.dev/node-cleanup/test/conformance"
	"nodecleanup.dev/node-cleanup/test/doubles"
	"nodecleanup.dev/node-cleanup/test/doubles/gcedouble"
)

// discovery is Google's description of the API, which ships in the SDK's module.
type discovery struct {
	ServicePath string
	Schemas     map[string]*schema
	Resources   struct {
		Instances struct {
			Methods map[string]struct {
				Path     string
				Scopes   []string
				Response *schema
			}
		}
	}
}

type schema struct {
	Ref                         string `json:"$ref"`
	Type, Default               string
	Enum                        []string
	Properties                  map[string]*schema
	Items, AdditionalProperties *schema
}

func loadDiscovery(t *testing.T) *discovery {
	module, err := exec.CommandContext(t.Context(), "go", "list", "-m", "-f", "{{.Dir}}", "google.golang.org/api").Output()
	if err != nil {
		t.Fatalf("finding the SDK's module: %v", err)
	}
	raw, err := os.ReadFile(filepath.Join(strings.TrimSpace(string(module)), "compute", "v1", "compute-api.json"))
	if err != nil {
		t.Fatal(err)
	}
	var api discovery
	if err := json.Unmarshal(raw, &api); err != nil {
		t.Fatal(err)
	}
	return &api
}

func (d *discovery) resolve(s *schema) *schema {
	if s != nil && s.Ref != "" {
		return d.Schemas[s.Ref]
	}
	return s
}

func (d *discovery) check(t *testing.T, at string, s *schema, value any) {
	if s = d.resolve(s); s == nil {
		t.Errorf("%s is not in the API", at)
		return
	}
	kind := fmt.Sprintf("%T", value)
	switch value := value.(type) {
	case map[string]any:
		kind = "object"
		for name, field := range value {
			d.check(t, at+"."+name, cmp.Or(s.Properties[name], s.AdditionalProperties), field)
		}
	case []any:
		kind = "array"
		for _, item := range value {
			d.check(t, at+"[]", s.Items, item)
		}
	case string:
		if s.Enum != nil && !slices.Contains(s.Enum, value) || strings.HasSuffix(at, ".kind") && value != s.Default {
			t.Errorf("%s cannot be %q", at, value)
		}
	}
	if kind != s.Type {
		t.Errorf("%s is %s, want %s", at, kind, s.Type)
	}
}

// checkMask follows each path of a fields parameter through the schema.
func (d *discovery) checkMask(t *testing.T, root *schema, fields string) {
	groups, at := []*schema{root}, root
	for _, token := range regexp.MustCompile(`[\w*]+|.`).FindAllString(fields, -1) {
		switch token {
		case "/":
		case "(":
			groups = append(groups, at)
		case ")":
			groups = groups[:len(groups)-1]
		case ",":
			at = groups[len(groups)-1]
		default:
			parent := d.resolve(cmp.Or(at.Items, at))
			if at = cmp.Or(parent.Properties[token], parent.AdditionalProperties); at == nil {
				t.Fatalf("the mask's field %s is not in the API", token)
			}
		}
	}
}

func TestDoubleAndSourceAgreeWithTheDiscoveryDocument(t *testing.T) {
	api := loadDiscovery(t)
	for _, status := range api.Schemas["Instance"].Properties["status"].Enum {
		if state := stateOf(status); state == infra.StateOther || state == infra.StateTerminated {
			t.Errorf("the status %s has the state %d", status, state)
		}
	}

	rig := conformance.NewRig(t, target(v1alpha1.GCESource{}))
	double := rig.Double.(*gcedouble.Double)
	pool(rig, "", 1, 501)
	rig.Fleet.SetState(2, doubles.Off)
	rig.Fleet.SetState(3, doubles.Halted)
	double.SetZoneDown(otherZone)
	built, err := New(v1alpha1.GCESource{}, rig.Env)
	if err != nil {
		t.Fatal(err)
	}
	session := built.(*provider).session
	if err := session.Open(t.Context()); err != nil {
		t.Fatal(err)
	}

	fill := strings.NewReplacer("{project}", gcedouble.Project, "{zone}", gcedouble.Zone, "{instance}", "vm-1").Replace
	for name, fields := range map[string]string{"get": instanceFields, "list": zoneFields, "aggregatedList": projectFields} {
		method := api.Resources.Instances.Methods[name]
		api.checkMask(t, method.Response, fields)
		if !slices.Contains(method.Scopes, readOnlyScope) {
			t.Errorf("%s needs more than the read-only scope", name)
		}
		reply, err := (&http.Client{Transport: session}).Get(double.URL() + "/" + api.ServicePath + fill(method.Path) + "?returnPartialSuccess=true")
		if err != nil {
			t.Fatal(err)
		}
		var body map[string]any
		err = json.NewDecoder(reply.Body).Decode(&body)
		_ = reply.Body.Close()
		if err != nil || body["kind"] == nil {
			t.Fatalf("%s: got %v, %v", name, body, err)
		}
		api.check(t, name, method.Response, body)
	}
}
