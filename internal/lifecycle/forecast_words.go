package lifecycle

import (
	"fmt"
	"time"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/text"
)

// Words returns the fate as it completes "the Node is".
func (fate Fate) Words() string {
	switch fate {
	case Deleted:
		return "deleted"
	case FailedOver:
		return "failed over"
	case Held:
		return "held"
	}
	return "kept"
}

// describeForecast says what follows a count that is complete at that time.
func describeForecast(forecast Forecast, completeAt time.Time) string {
	if forecast.Fate == Held {
		return fmt.Sprintf("If that stays so, the Node is held by %s from %s.", text.Join(forecast.Holds), text.Time(completeAt))
	}
	sentence := fmt.Sprintf("If that stays so, the Node is %s at %s", forecast.Fate.Words(), text.Time(forecast.At))
	if len(forecast.Holds) > 0 {
		sentence += ", after being held by " + text.Join(forecast.Holds)
	}
	return sentence + "."
}

// Machine is what is known of a NotReady Node's machine, in words that claim no more than that.
type Machine string

// What can be known of a machine.
const (
	MachineDestroyed Machine = "destroyed"
	MachineNotFound  Machine = "not found"
	MachineRetired   Machine = "retired"
	MachineReused    Machine = "under a newer Node"
	MachinePresumed  Machine = "presumed gone"
	MachineSilent    Machine = "silent"
	MachineOff       Machine = "off"
	MachineStopped   Machine = "stopped"
	MachineRunning   Machine = "running"
	MachineExists    Machine = "still there"
	MachineUnknown   Machine = "unknown"
	MachineNotAsked  Machine = "not checked yet"
)

// AllMachines lists those, from the most surely gone on.
func AllMachines() []Machine {
	return []Machine{
		MachineDestroyed, MachineNotFound, MachineRetired, MachineReused, MachinePresumed, MachineSilent,
		MachineOff, MachineStopped, MachineRunning, MachineExists, MachineUnknown, MachineNotAsked,
	}
}

var machinesByOutcome = map[existence.Outcome]Machine{
	existence.Terminated: MachineDestroyed,
	existence.Absent:     MachineNotFound,
	existence.Retired:    MachineRetired,
	existence.Reassigned: MachineReused,
	existence.Replaced:   MachineReused,
	existence.Presumed:   MachinePresumed,
	existence.Waiting:    MachineSilent,
	existence.PoweredOff: MachineOff,
	existence.Stopped:    MachineStopped,
	existence.Running:    MachineRunning,
	existence.Renewing:   MachineRunning,
	existence.Exists:     MachineExists,
}

// MachineOf sums up what a record knows of its Node's machine.
func MachineOf(status *v1alpha1.NodeCleanupStatus) Machine {
	if !HasAnswer(status) {
		return MachineNotAsked
	}
	if f := (&facts{Status: status}); f.isVetoed() {
		return MachineRunning
	}
	if machine, known := machinesByOutcome[existence.Decisive(status.Sources).Outcome]; known {
		return machine
	}
	return MachineUnknown
}
