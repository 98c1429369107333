package azure

import (
	"errors"
	"path"
	"strings"
	"testing"

	"nodecleanup.dev/node-cleanup/internal/infra"
	"nodecleanup.dev/node-cleanup/test/doubles/azuredouble"
)

const (
	groupPath = "/subscriptions/" + azuredouble.Subscription + "/resourceGroups/cluster-nodes/providers/Microsoft.Compute/"
	inGroup   = idPrefix + groupPath
	inSet     = inGroup + "virtualMachineScaleSets/pool/virtualMachines/"
)

var canonicalIDs = map[string]string{
	inGroup + "virtualMachines/Web-1":                           inGroup + "virtualMachines/web-1",
	idPrefix + strings.ToUpper(groupPath) + "virtualMachines/a": inGroup + "virtualMachines/a",
	idPrefix + groupPath[1:] + "virtualMachines/a/":             inGroup + "virtualMachines/a",
	inSet + "12":            inSet + "12",
	inSet + "012":           inSet + "12",
	inSet + "Pool_12":       inSet + "12",
	inSet + "pool_3fa85f64": inGroup + "virtualMachines/pool_3fa85f64",
	inSet + "pool_31485964": inGroup + "virtualMachines/pool_31485964",
	inSet + "attached-vm":   inGroup + "virtualMachines/attached-vm",
}

func TestEveryFormOfIDHasOneKey(t *testing.T) {
	for id, want := range canonicalIDs {
		if got, err := parseProviderID(id); err != nil || got.providerID() != want {
			t.Errorf("%s: got %s, %v", id, got.providerID(), err)
		}
	}
}

func TestAnIDThatNamesNoVMIsRefused(t *testing.T) {
	for _, id := range []string{
		idPrefix, "azure://vm-1", inGroup + "disks/a", inGroup + "virtualMachines/", inGroup + "virtualMachines/..", inGroup + "virtualMachines/a?b",
		inGroup + "virtualMachines/a%2Fb", inGroup + "virtualMachines/a/extensions/b", inGroup + "virtualMachineScaleSets/pool",
		inGroup + "virtualMachineScaleSets//virtualMachines/1", inSet + "other_1", strings.Replace(inSet, azuredouble.Subscription, "prod", 1) + "1",
	} {
		if got, err := parseProviderID(id); err == nil || errors.Is(err, infra.ErrNotMine) {
			t.Errorf("%s: got %+v, %v", id, got, err)
		}
	}
}

func FuzzProviderID(f *testing.F) {
	for id := range canonicalIDs {
		f.Add(id)
	}
	f.Fuzz(func(t *testing.T, id string) {
		parsed, err := parseProviderID(id)
		if err != nil {
			return
		}
		key := strings.TrimPrefix(parsed.providerID(), idPrefix)
		if again, err := parseResourceID(key); err != nil || again != parsed || path.Clean(key) != key || strings.ContainsAny(key, "?#%\\ ") {
			t.Errorf("%q has the key %q, which reads as %+v, %v", id, key, again, err)
		}
	})
}
