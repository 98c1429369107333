package match

import (
	"fmt"
	"strings"

	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/infra"
)

// byID judges the machine that has the Node's providerID, or the id of its remembered machine.
func (r *round) byID(subject existence.Subject, id string, lookup infra.Lookup) existence.Observation {
	if lookup.Err != nil {
		return existence.CannotTell(lookup.Err.Error())
	}
	by := existence.ByProviderID
	if subject.Known != nil {
		by = existence.ByRememberedID
	}
	machine := lookup.Machine
	if machine == nil {
		if why := r.source.view.whyMissProvesNothing(); why != "" {
			return existence.CannotTell(why)
		}
		return missing(by, "no machine has the id "+id)
	}
	if machine.State == infra.StateTerminated {
		return existence.Observation{State: existence.StateDestroyed, By: by, Detail: describe(machine)}
	}
	if r.source.traits.ReusesIDs && machine.UUIDErr != nil {
		return existence.Observation{
			State:   existence.StateUnknown,
			By:      by,
			Machine: existence.Seen{ID: machine.ID},
			Detail:  fmt.Sprintf("%s exists, but its UUID cannot be read: %v", machine.ID, machine.UUIDErr),
		}
	}
	if r.uuidDiffers(subject.Node, machine) || r.uuidChanged(subject, machine) {
		return missing(by, id+" is now another machine, with another UUID")
	}

	seen := r.existing(subject, candidate{machine, infra.ByID})
	seen.By = by
	seen = allowForReuse(subject, id, machine, seen)
	if seen.Exists() && r.mayDoAnotherJob(subject, machine) {
		seen.Detail += fmt.Sprintf(", under the name %q; if it now does another job, cordon and delete the Node yourself", strings.Join(machine.Names, ", "))
	}
	return seen
}

// allowForReuse corrects what was seen under an id, if the machine that has it is younger than the remembered one.
func allowForReuse(subject existence.Subject, id string, machine *infra.Machine, seen existence.Observation) existence.Observation {
	if subject.Known == nil || !isLaterThan(subject.Known, machine) {
		return seen
	}
	if !isNewcomer(subject.Node, subject.Known, machine) {
		// The id was reused before the Node fell silent, so the new machine may be running this Node.
		seen.By = existence.ByName
		if subject.By == infra.ByID {
			seen.By = existence.ByProviderID
		}
		return seen
	}
	if isSuperseded(seen) {
		seen.State = existence.StateReplaced
		return seen
	}
	gone := missing(seen.By, id+" is now another machine, created after the Node's last heartbeat")
	gone.RuledOut = new(seen)
	return gone
}

// mayDoAnotherJob says whether a rented server has lost the Node's name, the only sign that it has left the cluster.
func (r *round) mayDoAnotherJob(subject existence.Subject, machine *infra.Machine) bool {
	return r.source.view.listsRentals() && !subject.Node.IsReady() && !hasNameOf(subject.Node, machine)
}

// existing describes a machine that is there, and may be the Node's.
func (r *round) existing(subject existence.Subject, found candidate) existence.Observation {
	machine := found.machine
	seen := existence.Observation{
		State:  existence.StateExists,
		By:     r.keyOf(subject.Node, found),
		Detail: describe(machine),
		Machine: existence.Seen{
			ID:     machine.ID,
			TooNew: machine.Created.After(subject.Node.Created) && cameTooLate(subject.Node, machine),
		},
	}
	switch machine.State {
	case infra.StateOff:
		seen.State = existence.StateOff
	case infra.StateHalted:
		seen.State = existence.StateHalted
	case infra.StateRunning:
		seen.State = existence.StateRunning
		return r.unlessSuperseded(subject, found, seen)
	}
	return seen
}

func missing(by existence.Key, detail string) existence.Observation {
	return existence.Observation{State: existence.StateMissing, By: by, Detail: detail}
}

func describe(machine *infra.Machine) string {
	return fmt.Sprintf("machine %s is %q", machine.ID, machine.RawState)
}
