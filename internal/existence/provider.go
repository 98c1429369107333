package existence

import (
	"context"
	"errors"
	"net/netip"
	"slices"
	"time"
)

// ErrNotMine is Provider.Parse's answer to a providerID of another provider.
var ErrNotMine = errors.New("not this provider's id")

// CannotList is Provider.List's error if, as the source is set up, there is no list to be had. Its text says what to set.
type CannotList string

func (c CannotList) Error() string { return string(c) }

// Provider maps the replies of one cloud or hypervisor to machines and states.
// It knows nothing of Nodes, and keeps no answer from one call to the next.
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
	// UUIDPrefix, if set, makes a providerID of a system UUID. A read of that settles what a list has missed.
	UUIDPrefix string
	// ListsEveryID is true if List returns every machine that an id can name, and a Get of most of them is that very list.
	ListsEveryID bool
	// ReusesIDs is true if an id can pass to a new machine, which only Machine.UUID then tells apart.
	ReusesIDs bool
	// KeepsIDInOtherUse is true if a machine keeps its id when it leaves the cluster for another job, of which a new name is the only sign.
	KeepsIDInOtherUse bool
	// NoPowerState is true if a machine that is off looks like one that runs.
	NoPowerState bool
	// MissProvesNothing, if set, is why only a machine that is marked destroyed counts as gone.
	MissProvesNothing string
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

// State is a machine's state, as far as it matters here.
type State uint8

// The states.
const (
	// StateOther is any state in which the machine exists but is not known to run
	// or to be stopped: being destroyed, in error, or a state that we have never seen.
	StateOther State = iota
	// StateRunning covers starting and migrating too.
	StateRunning
	// StateHalted is paused, suspended, hibernated or stopping.
	StateHalted
	// StateOff is fully powered off.
	StateOff
	// StateTerminated is destroyed, and still listed.
	StateTerminated
)

// Machine is one machine, as its provider reports it.
type Machine struct {
	// ID is the machine's providerID in canonical form. Aliases are its other ones.
	ID      string
	Aliases []string
	// InstanceID is set where Nodes get named after an id that is never reused.
	InstanceID string
	Names      []string
	// Addresses are single addresses, or networks that are the machine's alone.
	Addresses []netip.Prefix
	// UUID is the machine's system UUID. UUIDErr is set if it could not be read.
	UUID    string
	UUIDErr error
	// Created is zero if the provider does not say.
	Created time.Time
	State   State
	// RawState is the provider's own word for the state.
	RawState string
	// MayBeHidden is true if a "not found" for this machine could also mean that we may no longer see it.
	MayBeHidden bool
	// Handle is what the provider needs to know of the machine, later on, to judge a miss. It is remembered.
	Handle string
}

// AddAddresses adds addresses or networks, and skips what is neither.
func (m *Machine) AddAddresses(addresses ...string) {
	for _, address := range addresses {
		if ip, err := netip.ParseAddr(address); err == nil {
			m.Addresses = append(m.Addresses, netip.PrefixFrom(ip.Unmap(), ip.Unmap().BitLen()))
		} else if network, err := netip.ParsePrefix(address); err == nil {
			m.Addresses = append(m.Addresses, network.Masked())
		}
	}
}

// FailAll gives the same error for every id.
func FailAll(ids []ID, err error) []Lookup {
	lookups := make([]Lookup, len(ids))
	for i := range lookups {
		lookups[i].Err = err
	}
	return lookups
}

// PickFrom answers each id from a list that is known to be complete.
func PickFrom(machines []Machine, ids []ID) []Lookup {
	byID := make(map[string]*Machine, len(machines))
	for i := range machines {
		byID[machines[i].ID] = &machines[i]
		for _, alias := range machines[i].Aliases {
			byID[alias] = &machines[i]
		}
	}
	lookups := make([]Lookup, len(ids))
	for i, id := range ids {
		lookups[i].Machine = byID[id.Key]
	}
	return lookups
}

// PickLiveliest answers each id from a list in which copies of a machine share it. gap, if set, is why the list may lack a copy.
func PickLiveliest(machines []Machine, ids []ID, gap error) []Lookup {
	// The last copy is the one that is picked.
	liveliness := []State{StateOff, StateHalted, StateOther, StateRunning}
	slices.SortStableFunc(machines, func(a, b Machine) int { return slices.Index(liveliness, a.State) - slices.Index(liveliness, b.State) })
	lookups := PickFrom(machines, ids)
	for i, lookup := range lookups {
		switch {
		case lookup.Machine == nil:
			lookups[i].Err = gap
		case lookup.Machine.State == StateOff && gap != nil:
			lookup.Machine.State = StateHalted
		}
	}
	return lookups
}
