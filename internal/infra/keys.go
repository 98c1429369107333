package infra

import (
	"slices"
	"strings"

	"github.com/google/uuid"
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

// ByteOrders returns a UUID in lower case, both as given and as firmware of the other byte order reports it.
// The result is nil if id is no UUID.
func ByteOrders(id string) []string {
	plain, err := uuid.Parse(id)
	if err != nil {
		return nil
	}
	swapped := plain
	slices.Reverse(swapped[0:4])
	slices.Reverse(swapped[4:6])
	slices.Reverse(swapped[6:8])
	return []string{plain.String(), swapped.String()}
}

// NamesNoMachine says whether a providerID is missing, or one that no cloud issued.
func NamesNoMachine(providerID string) bool {
	if providerID == "" {
		return true
	}
	scheme, _, _ := strings.Cut(providerID, "://")
	return slices.Contains([]string{"k3s", "rke2", "talos"}, scheme)
}
