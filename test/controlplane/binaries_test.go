package controlplane

import (
	"os"
	"regexp"
	"testing"
)

func requirements(t *testing.T, path string) map[string]string {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	versions := map[string]string{}
	for _, match := range regexp.MustCompile(`(?m)^\t(\S+) (v\S+)`).FindAllStringSubmatch(string(content), -1) {
		versions[match[1]] = match[2]
	}
	return versions
}

// One module at two versions has everything above it compiled twice, which adds minutes to the first run.
func TestTheControlPlaneSharesItsModulesWithTheOperator(t *testing.T) {
	operator, shared := requirements(t, "../../go.mod"), 0
	for module, version := range requirements(t, "binaries/go.mod") {
		if operator[module] == version {
			shared++
		} else if operator[module] != "" {
			t.Errorf("%s is at %s in go.mod, and at %s in test/controlplane/binaries/go.mod: raise the lower one", module, operator[module], version)
		}
	}
	if shared == 0 {
		t.Error("found no shared module")
	}
}
