// Package infra is all that a source for a cloud or hypervisor needs: a Provider, which reports Machines.
// The package knows nothing of Nodes, policies or verdicts.
package infra

import (
	"context"
	"errors"
)

// ErrNotMine is Provider.Parse's answer to a providerID of another provider.
var ErrNotMine = errors.New("not this provider's id")

// CannotList is Provider.List's error if, as the source is set up, there is no list to be had. Its text says what to set.
type CannotList string

func (c CannotList) Error() string { return string(c) }

// Provider maps the replies of one cloud or hypervisor to machines and states.
// A Provider knows nothing of Nodes, and keeps no answer from one call to the next.
// One goroutine at a time calls Get and List; Parse may be called from any.
type Provider interface {
	// Parse reads a providerID, with no call. Any error but ErrNotMine means that
	// the id is this provider's but unusable, and is shown to the user.
	Parse(providerID string) (ID, error)
	// Get returns one Lookup for each id, in order, in as few calls as is safe.
	// With direct, each miss rests on the surest read that the API has.
	Get(ctx context.Context, ids []ID, direct bool) []Lookup
	// List returns the machines in the configured scope, with at least those keys filled in.
	List(ctx context.Context, keys Keys) (Inventory, error)
}

// Traits are the fixed facts about a provider.
type Traits struct {
	// Kind is the source's field in a policy.
	Kind string
	// IDPrefixes start the provider's native providerIDs. They serve to suggest a source.
	IDPrefixes []string
	// TalosPlatform is the provider's name in talos://<platform>/<ip>.
	TalosPlatform string
	// Keys are those of ByName, ByAddress and ByUUID that List can fill in.
	Keys Keys
	// UUIDIsID is true if a machine's system UUID is the provider's own id for it, so that a miss by it is Absent.
	UUIDIsID bool
	// ReusesIDs is true if an id can pass to a new machine, which only Machine.UUID then tells apart.
	ReusesIDs bool
}

// ID is a parsed providerID.
type ID struct {
	// Key is the providerID in canonical form: the machine's Machine.ID, or one of its Aliases.
	Key string
	// Scope is the region, project or group that is asked. A witness must be from the same one.
	Scope string
	// NamesScope is true if the id leaves no doubt about the scope, the account included.
	NamesScope bool
	// Handle is the Machine.Handle that was remembered with the id, if any.
	Handle string
}

// Lookup is the outcome for one id. With neither a Machine nor an error, the
// provider said, in its own words, that it has no machine of that id.
type Lookup struct {
	Machine *Machine
	Err     error
}

// Inventory is the outcome of a list.
type Inventory struct {
	Machines []Machine
	// Gaps holds, for ByName, ByAddress or ByUUID, why a miss by that key proves nothing this time.
	Gaps map[Keys]error
	// MayHide, if set, is why the list cannot prove the absence of a machine that was never found.
	MayHide error
}
