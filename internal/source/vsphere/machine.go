package vsphere

import (
	"cmp"
	"time"

	"github.com/vmware/govmomi/vim25/types"

	"nodecleanup.dev/node-cleanup/internal/infra"
)

// property returns the zero value for a property that is unset or could not be read.
func property[T any](object types.ObjectContent, name string) (value T) {
	for _, set := range object.PropSet {
		if set.Name == name {
			value, _ = set.Val.(T)
		}
	}
	return value
}

func machineOf(vm types.ObjectContent, hosts map[string]types.HostSystemConnectionState) infra.Machine {
	machine := infra.Machine{
		ID:      scheme + vm.Obj.Value,
		Names:   []string{property[string](vm, "name"), property[string](vm, "guest.hostName")},
		Created: property[time.Time](vm, "config.createDate"),
	}
	// The summary can outlast the configuration of an inaccessible VM.
	uuid := cmp.Or(property[string](vm, "config.uuid"), property[string](vm, "summary.config.uuid"))
	if forms := infra.ByteOrders(uuid); forms != nil {
		machine.ID = scheme + forms[0]
		machine.Aliases = []string{scheme + forms[1]}
		machine.UUID = forms[0]
	}
	machine.AddAddresses(property[string](vm, "guest.ipAddress"))
	for _, nic := range property[types.ArrayOfGuestNicInfo](vm, "guest.net").GuestNicInfo {
		machine.AddAddresses(nic.IpAddress...)
	}
	host := property[types.ManagedObjectReference](vm, "runtime.host")
	machine.State, machine.RawState = stateOf(vm, hosts[host.Value])
	return machine
}

// stateOf believes the power state only while vCenter is in touch with the VM. host is empty if the account cannot see the VM's host.
func stateOf(vm types.ObjectContent, host types.HostSystemConnectionState) (infra.State, string) {
	connection := property[types.VirtualMachineConnectionState](vm, "runtime.connectionState")
	power := property[types.VirtualMachinePowerState](vm, "runtime.powerState")
	switch {
	case connection != types.VirtualMachineConnectionStateConnected:
		return infra.StateOther, cmp.Or(string(connection), "unreadable")
	case host != "" && host != types.HostSystemConnectionStateConnected:
		return infra.StateOther, "on a host that is " + string(host)
	case property[bool](vm, "runtime.vmFailoverInProgress"):
		return infra.StateOther, "being restarted by vSphere HA"
	case property[bool](vm, "config.template"):
		return infra.StateHalted, "template"
	case power == types.VirtualMachinePowerStatePoweredOn:
		return infra.StateRunning, string(power)
	case power == types.VirtualMachinePowerStatePoweredOff && len(vm.MissingSet) == 0:
		return infra.StateOff, string(power)
	case power == types.VirtualMachinePowerStateSuspended:
		return infra.StateHalted, string(power)
	}
	return infra.StateOther, string(power)
}
