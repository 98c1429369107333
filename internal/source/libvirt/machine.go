package libvirt

import (
	"github.com/google/uuid"

	"nodecleanup.dev/node-cleanup/internal/infra"
)

// liveliness orders the copies that several hosts have of one domain. The liveliest copy speaks for all.
type liveliness int

const (
	copyLeftBehind liveliness = iota
	copyShutOff
	copySaved
	copyActive
	copyRunning
)

func (d domain) liveliness() liveliness {
	switch {
	case d.running:
		return copyRunning
	case d.active:
		return copyActive
	case d.saved:
		return copySaved
	case d.leftBehind:
		return copyLeftBehind
	default:
		return copyShutOff
	}
}

// state returns the state of a machine whose liveliest copy is like this.
func (l liveliness) state() (state infra.State, raw string) {
	switch l {
	case copyRunning:
		return infra.StateRunning, "running"
	case copyActive:
		return infra.StateHalted, "paused, stopping or crashed"
	case copySaved:
		return infra.StateHalted, "saved"
	case copyShutOff:
		return infra.StateOff, "shut off"
	default:
		return infra.StateHalted, "shut off where it migrated from, and on no other host"
	}
}

// machinesOf makes one machine of all the copies of each domain.
func machinesOf(domains []domain) []infra.Machine {
	var machines []infra.Machine
	indexOf := map[uuid.UUID]int{}
	liveliest := map[uuid.UUID]liveliness{}
	for _, d := range domains {
		_, seen := indexOf[d.uuid]
		if !seen {
			indexOf[d.uuid] = len(machines)
			machines = append(machines, infra.Machine{ID: scheme + d.uuid.String(), Handle: transient})
		}
		machine := &machines[indexOf[d.uuid]]
		machine.Names = append(machine.Names, d.name)
		if d.persistent {
			machine.Handle = ""
		}
		if !seen || d.liveliness() > liveliest[d.uuid] {
			liveliest[d.uuid] = d.liveliness()
			machine.State, machine.RawState = d.liveliness().state()
			machine.UUID = d.systemUUID
		}
	}
	return machines
}
