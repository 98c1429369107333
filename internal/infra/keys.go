package infra

import (
	"slices"
	"strings"
)

// Keys is a set of ways to find a machine.
type Keys uint8

// The keys.
const (
	ByID Keys = 1 << iota
	ByName
	ByAddress
	ByUUID
)

// Has says whether the set holds any of those keys.
func (k Keys) Has(keys Keys) bool { return k&keys != 0 }

// keyNames are in the order of the keys' bits.
var keyNames = []string{"providerID", "Name", "Address", "SystemUUID"}

// String names the keys as a policy's matchBy does.
func (k Keys) String() string {
	var names []string
	for i, name := range keyNames {
		if k.Has(1 << i) {
			names = append(names, name)
		}
	}
	return strings.Join(names, " or ")
}

// NamesNoMachine says whether a providerID is missing, or one that no cloud issued.
func NamesNoMachine(providerID string) bool {
	if providerID == "" {
		return true
	}
	scheme, _, _ := strings.Cut(providerID, "://")
	return slices.Contains([]string{"k3s", "rke2", "talos"}, scheme)
}
