package vspheredouble

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"

	"nodecleanup.dev/node-cleanup/test/doubles"
)

const referencePrefix = "vm-fleet-"

func reference(number int) types.ManagedObjectReference {
	return types.ManagedObjectReference{Type: "VirtualMachine", Value: fmt.Sprint(referencePrefix, number)}
}

// mirror puts the fleet in the simulator's inventory. Its tasks would take minutes for thousands of VMs.
func (d *Double) mirror(ctx *simulator.Context) {
	for _, vm := range d.mirrored {
		ctx.Map.Remove(ctx, vm)
	}
	d.mirrored = nil
	folders, hosts := map[string]*simulator.Folder{}, map[string]*simulator.HostSystem{}
	for _, entity := range ctx.Map.All("Datacenter") {
		folder := ctx.Map.Get(entity.(*simulator.Datacenter).VmFolder).(*simulator.Folder)
		folder.ChildEntity = slices.DeleteFunc(folder.ChildEntity, func(child types.ManagedObjectReference) bool { return strings.HasPrefix(child.Value, referencePrefix) })
		folders[entity.Entity().Name] = folder
	}
	for _, entity := range ctx.Map.All("HostSystem") {
		hosts[strings.TrimSuffix(entity.Entity().Name, "_H0")] = entity.(*simulator.HostSystem)
	}
	hosts[SecondDatacenter].Runtime.ConnectionState = cmp.Or(d.quirks.HostState, types.HostSystemConnectionStateConnected)

	for _, machine := range d.fleet.All() {
		if machine.State == doubles.Terminated || machine.Number == d.quirks.Hidden {
			continue
		}
		place := cmp.Or(machine.Place, Datacenter)
		vm := vmOf(machine, hosts[place].Self)
		if edit := d.quirks.Edit[machine.Number]; edit != nil {
			edit(vm)
		}
		ctx.Map.Put(vm)
		d.mirrored, folders[place].ChildEntity = append(d.mirrored, vm.Self), append(folders[place].ChildEntity, vm.Self)
	}
}

func vmOf(machine doubles.Machine, host types.ManagedObjectReference) *mo.VirtualMachine {
	power := [...]types.VirtualMachinePowerState{doubles.Running: "poweredOn", doubles.Off: "poweredOff", doubles.Halted: "suspended", doubles.Strange: "teleporting"}
	vm := &mo.VirtualMachine{
		Config:  &types.VirtualMachineConfigInfo{Uuid: machine.UUID, CreateDate: &machine.Created},
		Runtime: types.VirtualMachineRuntimeInfo{ConnectionState: types.VirtualMachineConnectionStateConnected, PowerState: power[machine.State], Host: &host},
		Guest:   &types.GuestInfo{Net: []types.GuestNicInfo{{IpAddress: []string{machine.IP}}}},
	}
	vm.Self, vm.Name = reference(machine.Number), machine.Name
	return vm
}
