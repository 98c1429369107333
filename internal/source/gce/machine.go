package gce

import (
	"path"
	"slices"
	"time"

	"nodecleanup.dev/node-cleanup/internal/infra"
)

// instanceFields keeps replies small, and an instance's metadata, which often holds secrets, out of them.
const instanceFields = "name,hostname,status,creationTimestamp," +
	"networkInterfaces(network,networkIP,ipv6Address,accessConfigs/natIP,ipv6AccessConfigs/externalIpv6)"

// instance holds the instanceFields of a reply.
type instance struct {
	Name, Hostname, Status, CreationTimestamp string
	NetworkInterfaces                         []struct {
		Network, NetworkIP, IPv6Address  string
		AccessConfigs, IPv6AccessConfigs []struct{ NatIP, ExternalIPv6 string }
	}
}

func machineOf(place location, instance *instance, network string) infra.Machine {
	machine := infra.Machine{
		ID:       place.providerID(instance.Name),
		Names:    []string{instance.Name},
		State:    stateOf(instance.Status),
		RawState: instance.Status,
	}
	if instance.Hostname != "" {
		machine.Names = append(machine.Names, instance.Hostname)
	}
	if created, err := time.Parse(time.RFC3339, instance.CreationTimestamp); err == nil {
		machine.Created = created
	}
	for _, nic := range instance.NetworkInterfaces {
		// Another network may use the same private addresses.
		inNetwork := network == "" || nic.Network == "" || path.Base(nic.Network) == network
		if inNetwork {
			machine.AddAddresses(nic.NetworkIP, nic.IPv6Address)
		}
		for _, access := range slices.Concat(nic.AccessConfigs, nic.IPv6AccessConfigs) {
			machine.AddAddresses(access.NatIP, access.ExternalIPv6)
		}
	}
	return machine
}

// stateOf never returns StateTerminated: a deleted instance is not listed, and TERMINATED is Google's word for stopped.
func stateOf(status string) infra.State {
	switch status {
	case "PENDING", "PROVISIONING", "STAGING", "RUNNING", "REPAIRING":
		return infra.StateRunning
	case "PENDING_STOP", "STOPPING", "DEPROVISIONING", "SUSPENDING", "SUSPENDED":
		return infra.StateHalted
	case "STOPPED", "TERMINATED":
		return infra.StateOff
	}
	return infra.StateOther
}
