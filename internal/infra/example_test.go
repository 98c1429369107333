package infra_test

import (
	"context"
	"errors"
	"net/http"
	"os"
	"reflect"
	"strings"
	"testing"

	"nodecleanup.dev/node-cleanup/internal/infra"
	"nodecleanup.dev/node-cleanup/internal/source/connect"
)

// example_provider_test.go and example_new_test.go are the source for Acme, a cloud that does not exist.
// This file stands in for Acme's settings and SDK, and holds the source and docs/architecture.md to each other.

// AcmeSource would be in api/v1alpha1.
type AcmeSource struct{ Project string }

type acmeServer struct{ ID, Name, Status string }

const acmeToken = "a-valid-token"

var acmeProjects = map[string][]acmeServer{
	"shop": {
		{ID: "1", Name: "worker-1", Status: "running"},
		{ID: "2", Name: "worker-2", Status: "off"},
		{ID: "3", Name: "worker-3", Status: "resizing"},
	},
}

// acmeClient answers from acmeProjects, and makes no call.
type acmeClient struct{ token, project string }

func newAcmeClient(_ *http.Client, token, project string) *acmeClient {
	return &acmeClient{token: token, project: project}
}

func (c *acmeClient) ListServers(context.Context) ([]acmeServer, error) {
	if c.token != acmeToken {
		return nil, errors.New("401")
	}
	return acmeProjects[c.project], nil
}

func newAcme(t *testing.T, token string) infra.Provider {
	t.Helper()
	secret := &connect.Secret{Name: "acme", Data: map[string][]byte{"token": []byte(token)}}
	acme, err := New(AcmeSource{Project: "shop"}, &connect.Env{Secret: secret})
	if err != nil {
		t.Fatal(err)
	}
	return acme
}

func TestTheExampleParsesOnlyItsOwnIDs(t *testing.T) {
	acme := newAcme(t, acmeToken)
	own := Traits().IDPrefixes[0] + "1"
	if id, err := acme.Parse(own); err != nil || id.Key != own {
		t.Errorf("got %+v, %v", id, err)
	}
	if _, err := acme.Parse("hcloud://1"); !errors.Is(err, infra.ErrNotMine) {
		t.Errorf("got %v, want ErrNotMine", err)
	}
}

func TestTheExampleTellsAMissFromAFailure(t *testing.T) {
	ids := idsOf("acme://2", "acme://4")
	const direct = true
	expectLookups(t, newAcme(t, acmeToken).Get(t.Context(), ids, direct), "acme://2", "miss")
	expectLookups(t, newAcme(t, "a-revoked-token").Get(t.Context(), ids, direct), "401", "401")
}

func TestTheExampleListsNamesAndStates(t *testing.T) {
	inventory, err := newAcme(t, acmeToken).List(t.Context(), Traits().Keys)
	if err != nil {
		t.Fatal(err)
	}
	want := []infra.Machine{
		{ID: "acme://1", Names: []string{"worker-1"}, State: infra.StateRunning, RawState: "running"},
		{ID: "acme://2", Names: []string{"worker-2"}, State: infra.StateOff, RawState: "off"},
		{ID: "acme://3", Names: []string{"worker-3"}, State: infra.StateOther, RawState: "resizing"},
	}
	if !reflect.DeepEqual(inventory.Machines, want) {
		t.Errorf("got %+v, want %+v", inventory.Machines, want)
	}
}

func TestTheDocShowsTheExampleAsItIs(t *testing.T) {
	want := codeAfterImports(t, "example_provider_test.go") + "\n" + codeAfterImports(t, "example_new_test.go")
	if goBlocksOnAddingASource(t)[0] != want {
		t.Errorf("the first Go block under \"Adding a source\" in docs/architecture.md must be:\n%s", want)
	}
}

func TestTheDocShowsARegistryLineLikeARealOne(t *testing.T) {
	line := goBlocksOnAddingASource(t)[1]
	forAzure := strings.NewReplacer("acme", "azure", "Acme", "Azure").Replace(line)
	if !strings.Contains(readFile(t, "../source/registry/registry.go"), "\t"+forAzure) {
		t.Errorf("docs/architecture.md shows a line that the registry does not have for Azure:\n%s", forAzure)
	}
}

// goBlocksOnAddingASource returns the section's two blocks of Go: the source, and its line in the registry.
func goBlocksOnAddingASource(t *testing.T) []string {
	t.Helper()
	doc := readFile(t, "../../docs/architecture.md")
	_, section, _ := strings.Cut(doc, "\n## Adding a source\n")
	section, _, _ = strings.Cut(section, "\n## ")
	var blocks []string
	for _, rest := range strings.Split(section, "```go\n")[1:] {
		block, _, _ := strings.Cut(rest, "```")
		blocks = append(blocks, block)
	}
	if len(blocks) != 2 {
		t.Fatalf("docs/architecture.md has %d Go blocks under \"Adding a source\", want 2", len(blocks))
	}
	return blocks
}

func codeAfterImports(t *testing.T, path string) string {
	t.Helper()
	_, code, found := strings.Cut(readFile(t, path), "\n)\n\n")
	if !found {
		t.Fatalf("%s has no block of imports", path)
	}
	return code
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}
