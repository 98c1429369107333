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
	v := vm{vmID: properties.VMID, created: properties.TimeCreated, provisioning: properties.ProvisioningState}
	v.resource, _ = parseResourceID(reply.ID)
	v.names = slices.DeleteFunc([]string{reply.Name, properties.OSProfile.ComputerName, properties.InstanceView.ComputerName}, func(name string) bool { return name == "" })
	for _, status := range properties.InstanceView.Statuses {
		switch kind, state, _ := strings.Cut(strings.ToLower(status.Code), "/"); kind {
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

func (v vm) state() (infra.State, string) {
	provisioning := strings.ToLower(v.provisioning)
	off := v.power == "stopped" || v.power == "deallocated"
	switch {
	case provisioning == "deleting":
		return infra.StateOther, provisioning
	case v.power == "running", v.power == "starting":
		return infra.StateRunning, v.power
	case off && v.hibernated:
		return infra.StateHalted, "hibernated"
	case off && (provisioning == "succeeded" || provisioning == "failed"):
		return infra.StateOff, v.power
	// A VM that is off while Azure works on it may be about to start.
	case off, v.power == "stopping", v.power == "deallocating":
		return infra.StateHalted, v.power
	}
	return infra.StateOther, cmp.Or(v.power, "unknown")
}
