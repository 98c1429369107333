package kubevirt

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/google/uuid"

	"nodecleanup.dev/node-cleanup/internal/infra"
)

// These types hold the few fields of kubevirt.io/v1 that the source reads.

type metadata struct {
	Name      string     `json:"name"`
	UID       string     `json:"uid"`
	Created   time.Time  `json:"creationTimestamp"`
	DeletedAt *time.Time `json:"deletionTimestamp"`
	Owners    []struct {
		Kind string `json:"kind"`
		UID  string `json:"uid"`
	} `json:"ownerReferences"`
}

type instanceSpec struct {
	Hostname string `json:"hostname"`
	Domain   struct {
		Firmware struct {
			UUID string `json:"uuid"`
		} `json:"firmware"`
	} `json:"domain"`
}

// virtualMachine lasts from a VM's creation to its deletion.
type virtualMachine struct {
	Metadata metadata `json:"metadata"`
	Spec     struct {
		Template struct {
			Spec instanceSpec `json:"spec"`
		} `json:"template"`
	} `json:"spec"`
	Status struct {
		PrintableStatus string `json:"printableStatus"`
	} `json:"status"`
}

// instance is a VirtualMachineInstance, which lasts for one run of a VM.
type instance struct {
	Metadata metadata     `json:"metadata"`
	Spec     instanceSpec `json:"spec"`
	Status   struct {
		Phase      string `json:"phase"`
		Reason     string `json:"reason"`
		Conditions []struct {
			Type   string `json:"type"`
			Status string `json:"status"`
		} `json:"conditions"`
		Interfaces []struct {
			Name string   `json:"name"`
			IP   string   `json:"ipAddress"`
			IPs  []string `json:"ipAddresses"`
		} `json:"interfaces"`
	} `json:"status"`
}

// guest is what the host cluster has under one name. A stopped VM has no instance, and an instance can run with no VM.
type guest struct {
	name     string
	vm       *virtualMachine
	instance *instance
}

// guestsOf pairs the VMs with their instances, in order of name.
func guestsOf(vms []virtualMachine, instances []instance) []guest {
	byName := map[string]guest{}
	for i := range vms {
		name := vms[i].Metadata.Name
		byName[name] = guest{name: name, vm: &vms[i]}
	}
	for i := range instances {
		name := instances[i].Metadata.Name
		byName[name] = guest{name: name, vm: byName[name].vm, instance: &instances[i]}
	}
	return slices.SortedFunc(maps.Values(byName), func(a, b guest) int { return cmp.Compare(a.name, b.name) })
}

func (g guest) machine() infra.Machine {
	machine := infra.Machine{Names: []string{g.name}, Created: g.created(), UUID: g.firmwareUUID()}
	machine.State, machine.RawState = g.state()

	var ids []string
	for _, uid := range g.uids() {
		ids = append(ids, kubevirtScheme+g.name+"/"+uid, harvesterScheme+uid)
	}
	machine.ID = ids[0]
	machine.Aliases = slices.Concat(ids[1:], []string{kubevirtScheme + g.name})

	if hostname := g.spec().Hostname; hostname != "" {
		machine.Names = append(machine.Names, hostname)
	}
	if g.instance != nil {
		machine.AddAddresses(g.instance.addresses()...)
	}
	return machine
}

// uids returns the VM's UID, and then any other that the guest may be known by.
// A VM that was deleted is not gone while its instance is still there.
func (g guest) uids() []string {
	var uids []string
	if g.vm != nil {
		uids = append(uids, g.vm.Metadata.UID)
	}
	if g.instance != nil {
		uids = append(uids, cmp.Or(g.instance.ownerUID(), g.instance.Metadata.UID))
	}
	return slices.Compact(uids)
}

// created is zero for the instance of a deleted VM, whose own time would make it look like a newer machine.
func (g guest) created() time.Time {
	if g.vm != nil {
		return g.vm.Metadata.Created
	}
	if g.instance.ownerUID() != "" {
		return time.Time{}
	}
	return g.instance.Metadata.Created
}

// spec prefers the instance's, since an edit of the VM counts only from its next start.
func (g guest) spec() instanceSpec {
	if g.instance != nil {
		return g.instance.Spec
	}
	return g.vm.Spec.Template.Spec
}

// legacyUUIDSpace is what KubeVirt hashes a VM's name with, if the VM has no firmware UUID of its own.
var legacyUUIDSpace = uuid.MustParse("6a1a24a1-4061-4607-8bf4-a3963d0c5895")

func (g guest) firmwareUUID() string {
	if own := g.spec().Domain.Firmware.UUID; own != "" {
		return own
	}
	return uuid.NewSHA1(legacyUUIDSpace, []byte(g.name)).String()
}

// vmStates maps status.printableStatus. Any other status is infra.StateOther.
var vmStates = map[string]infra.State{
	"Starting":  infra.StateRunning,
	"Running":   infra.StateRunning,
	"Migrating": infra.StateRunning,
	"Paused":    infra.StateHalted,
	"Stopping":  infra.StateHalted,
	"Stopped":   infra.StateOff,
}

func (g guest) state() (state infra.State, raw string) {
	if g.vm == nil {
		return g.instance.state()
	}
	raw = g.vm.Status.PrintableStatus
	state = vmStates[raw]
	if state != infra.StateOff || g.instance == nil {
		return state, raw
	}
	// The VM's status lags behind its instance, so the instance has the last word on whether it is off.
	return g.instance.state()
}

func (i *instance) state() (state infra.State, raw string) {
	phase := i.Status.Phase
	switch {
	case phase == "Failed" && i.Status.Reason == "NodeUnresponsive":
		// KubeVirt has only lost touch with the host, on which the guest may still run.
		return infra.StateHalted, "Failed, on a host that does not respond"
	case phase == "Succeeded" || phase == "Failed":
		return infra.StateOff, phase
	case phase != "Running":
		return infra.StateOther, phase
	case i.Metadata.DeletedAt != nil:
		return infra.StateHalted, "Stopping"
	case i.isPaused():
		return infra.StateHalted, "Paused"
	default:
		return infra.StateRunning, phase
	}
}

func (i *instance) isPaused() bool {
	for _, condition := range i.Status.Conditions {
		if condition.Type == "Paused" {
			return condition.Status == "True"
		}
	}
	return false
}

// ownerUID returns the UID of the instance's VM, or "" if it has none.
func (i *instance) ownerUID() string {
	for _, owner := range i.Metadata.Owners {
		if owner.Kind == "VirtualMachine" {
			return owner.UID
		}
	}
	return ""
}

func (i *instance) addresses() []string {
	var addresses []string
	for _, device := range i.Status.Interfaces {
		// A device with no name is the guest's own, such as docker0, and other guests have the same address.
		if device.Name == "" {
			continue
		}
		addresses = append(addresses, device.IP)
		addresses = append(addresses, device.IPs...)
	}
	slices.Sort(addresses)
	return slices.Compact(addresses)
}
