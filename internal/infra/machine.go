package infra

import (
	"net/netip"
	"time"
)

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
	// Handle is what the provider will need to judge a later miss. The operator remembers it, and hands it back in ID.Handle.
	Handle string
}

// AddAddresses adds addresses or networks, and skips what is neither.
func (m *Machine) AddAddresses(addresses ...string) {
	for _, address := range addresses {
		if ip, err := netip.ParseAddr(address); err == nil {
			ip = ip.Unmap()
			m.Addresses = append(m.Addresses, netip.PrefixFrom(ip, ip.BitLen()))
			continue
		}
		if network, err := netip.ParsePrefix(address); err == nil {
			m.Addresses = append(m.Addresses, network.Masked())
		}
	}
}
