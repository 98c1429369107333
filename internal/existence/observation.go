package existence

import (
	"fmt"
	"time"

	"nodecleanup.dev/node-cleanup/internal/text"
)

// Observation is what one source saw of one Node's machine. No policy has been applied to it.
type Observation struct {
	State State
	// By is the key that the State rests on.
	By Key
	// Machine is zero unless the source saw a machine.
	Machine Seen
	// Detail is a short clause, in lower case, that does not change from call to call.
	Detail string
	// Until is when StateWaiting turns into StateMissing, if nothing changes.
	Until time.Time
	// Cached is true if the word comes from a cache that may outlive the machine, such as Talos's discovery service.
	Cached bool
	// SelfReported is true if only the machine itself said so, which does not prove that the source can see others.
	SelfReported bool
	// RuledOut is a machine that has the Node's id, name or address, and that the memory shows to be another.
	RuledOut *Observation
}

// State is what a source saw.
type State uint8

const (
	// StateNoOpinion is for a Node that is not the source's.
	StateNoOpinion State = iota
	// StateUnknown means that the source could not tell.
	StateUnknown
	// StateWaiting is silent or missing, but not yet for the source's time-out.
	StateWaiting
	// StateRunning covers starting and migrating too.
	StateRunning
	// StateRenewing means that the kubelet renews its Lease.
	StateRenewing
	// StateExists is any other state of a machine that is there, such as being destroyed or in error.
	StateExists
	// StateHalted is paused, suspended or stopping, or off but perhaps not the Node's only machine.
	StateHalted
	// StateOff is fully powered off.
	StateOff
	// StateReassigned means that the machine runs on under a newer Node.
	StateReassigned
	// StateReplaced means that a newer Node runs on a new machine that has the id or the name, or on the same machine after a boot.
	StateReplaced
	// StateMissing means that the source has no such machine.
	StateMissing
	// StateDestroyed means that the source still lists the machine, as destroyed.
	StateDestroyed
)

// IsPresent says whether the source found a machine that may be the Node's.
func (s State) IsPresent() bool {
	switch s {
	case StateRunning, StateRenewing, StateExists, StateHalted, StateOff:
		return true
	}
	return false
}

// Key is how a machine was looked for. A witness must be found by the same one.
type Key uint8

const (
	// BySilence is a time-out's key.
	BySilence Key = iota
	// ByName covers all that can pass from one machine to the next: a name, an address, or an id that was reused.
	ByName
	// ByUniqueID is a system UUID, or the Node's name, where that is the provider's own id for the machine.
	ByUniqueID
	// ByRememberedID is the id of the machine that was found while the Node was Ready.
	ByRememberedID
	// ByProviderID is the Node's own providerID.
	ByProviderID
)

// IsID says whether the machine was read by its providerID.
func (k Key) IsID() bool { return k == ByRememberedID || k == ByProviderID }

// isUnique says whether no other machine ever had the key, so that a miss by it is proof.
func (k Key) isUnique() bool { return k.IsID() || k == ByUniqueID }

// Seen is a machine that a source saw.
type Seen struct {
	// ID is the machine's providerID. A time-out source knows none.
	ID string
	// OtherNode is a newer Node that the machine now backs.
	OtherNode string
	// BootedAgain is true if this is the Node's own machine, and has booted since to run that other Node.
	BootedAgain bool
	// TooNew is true if the machine cannot be the one that last ran the Node.
	TooNew bool
	// OnlyByMemory is true for a remembered machine that none of the Node's own keys finds.
	OnlyByMemory bool
	// ControlPlane is true if the source knows the machine as one.
	ControlPlane bool
}

// Exists says whether the source found a machine, even one of which it could not read enough for a verdict.
func (o Observation) Exists() bool {
	return o.State.IsPresent() || (o.State == StateUnknown && o.Machine.ID != "")
}

// CannotTell is the Observation of a source that failed.
func CannotTell(why string) Observation { return Observation{State: StateUnknown, Detail: why} }

// AwaitingTimeout is the Observation of a machine that has been silent or missing, but not yet for long enough.
func AwaitingTimeout(what string, since, until time.Time) Observation {
	return Observation{
		State:  StateWaiting,
		Detail: fmt.Sprintf("%s since %s, and presumed gone from %s", what, text.Time(since), text.Time(until)),
		Until:  until,
	}
}
