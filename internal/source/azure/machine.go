package azure

import (
	"cmp"
	"errors"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/compute/armcompute/v9"

	"nodecleanup.dev/node-cleanup/internal/existence"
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

func value[T any](pointer *T) (v T) {
	if pointer != nil {
		v = *pointer
	}
	return v
}

func fromVM(reply *armcompute.VirtualMachine) vm {
	properties := value(reply.Properties)
	view := value(properties.InstanceView)
	v := vm{vmID: value(properties.VMID), created: value(properties.TimeCreated), provisioning: value(properties.ProvisioningState)}
	v.resource, _ = parseResourceID(value(reply.ID))
	for _, name := range []*string{reply.Name, value(properties.OSProfile).ComputerName, view.ComputerName} {
		if value(name) != "" {
			v.names = append(v.names, *name)
		}
	}
	for _, status := range view.Statuses {
		switch kind, state, _ := strings.Cut(strings.ToLower(value(value(status).Code)), "/"); kind {
		case "powerstate":
			v.power = state
		case "hibernationstate":
			v.hibernated = true
		}
	}
	return v
}

func fromMember(reply *armcompute.VirtualMachineScaleSetVM) vm {
	p := value(reply.Properties)
	view := value(p.InstanceView)
	return fromVM(&armcompute.VirtualMachine{ID: reply.ID, Name: reply.Name, Properties: &armcompute.VirtualMachineProperties{
		VMID: p.VMID, TimeCreated: p.TimeCreated, ProvisioningState: p.ProvisioningState, OSProfile: p.OSProfile,
		InstanceView: &armcompute.VirtualMachineInstanceView{ComputerName: view.ComputerName, Statuses: view.Statuses},
	}})
}

func (v vm) machine() existence.Machine {
	machine := existence.Machine{ID: v.providerID(), Names: v.names, UUID: v.vmID, Created: v.created}
	machine.State, machine.RawState = v.state()
	if v.vmID == "" {
		machine.UUIDErr = errNoVMID
	}
	return machine
}

func (v vm) state() (existence.State, string) {
	provisioning := strings.ToLower(v.provisioning)
	off := v.power == "stopped" || v.power == "deallocated"
	switch {
	case provisioning == "deleting":
		return existence.StateOther, provisioning
	case v.power == "running", v.power == "starting":
		return existence.StateRunning, v.power
	case off && v.hibernated:
		return existence.StateHalted, "hibernated"
	case off && (provisioning == "succeeded" || provisioning == "failed"):
		return existence.StateOff, v.power
	// A VM that is off while Azure works on it may be about to start.
	case off, v.power == "stopping", v.power == "deallocating":
		return existence.StateHalted, v.power
	}
	return existence.StateOther, cmp.Or(v.power, "unknown")
}
