package azure

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"time"

	"nodecleanup.dev/node-cleanup/internal/infra"
)

var errNoVMID = errors.New("the reply has no vmId")

// vm is what we keep of either kind of VM.
type vm struct {
	// resource is zero if the reply's id cannot be read.
	resource
	names        []string
	vmID         string
	created      time.Time
	provisioning string
	power        string
	hibernated   bool
}

// vmReply holds the fields that we use, which a VM and a scale set's member have in common.
type vmReply struct {
	ID, Name   string
	Properties struct {
		VMID, ProvisioningState string
		TimeCreated             time.Time
		OSProfile               struct{ ComputerName string }
		InstanceView            struct {
			ComputerName string
			Statuses     []struct{ Code string }
		}
	}
}

func (reply *vmReply) vm() vm {
	properties := reply.Properties
	v := vm{
		vmID:         properties.VMID,
		created:      properties.TimeCreated,
		provisioning: properties.ProvisioningState,
	}
	v.resource, _ = parseResourceID(reply.ID)
	names := []string{reply.Name, properties.OSProfile.ComputerName, properties.InstanceView.ComputerName}
	v.names = slices.DeleteFunc(names, func(name string) bool { return name == "" })
	for _, status := range properties.InstanceView.Statuses {
		kind, state, _ := strings.Cut(strings.ToLower(status.Code), "/")
		switch kind {
		case "powerstate":
			v.power = state
		case "hibernationstate":
			v.hibernated = true
		}
	}
	return v
}

func (v vm) machine() infra.Machine {
	machine := infra.Machine{ID: v.providerID(), Names: v.names, UUID: v.vmID, Created: v.created}
	machine.State, machine.RawState = v.state()
	if v.vmID == "" {
		machine.UUIDErr = errNoVMID
	}
	return machine
}

// state also returns Azure's own word for the state.
func (v vm) state() (infra.State, string) {
	provisioning := strings.ToLower(v.provisioning)
	if provisioning == "deleting" {
		return infra.StateOther, provisioning
	}
	switch v.power {
	case "running", "starting":
		return infra.StateRunning, v.power
	case "stopping", "deallocating":
		return infra.StateHalted, v.power
	case "stopped", "deallocated":
		if v.hibernated {
			return infra.StateHalted, "hibernated"
		}
		if provisioning == "succeeded" || provisioning == "failed" {
			return infra.StateOff, v.power
		}
		// A VM that is off while Azure works on it may be about to start.
		return infra.StateHalted, v.power
	}
	return infra.StateOther, cmp.Or(v.power, "unknown")
}
