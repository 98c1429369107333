package aws

import (
	"cmp"
	"slices"
	"strings"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"nodecleanup.dev/node-cleanup/internal/infra"
)

// machineOf leaves out the private names and addresses of any VPC but those, if some are given.
func machineOf(instance *types.Instance, vpcs []string) infra.Machine {
	id := sdk.ToString(instance.InstanceId)
	zone := sdk.ToString(orZero(instance.Placement).AvailabilityZone)
	machine := infra.Machine{
		ID:         instanceRef{zone: zone, id: id}.providerID(),
		Aliases:    []string{instanceRef{id: id}.providerID()},
		InstanceID: id,
		State:      stateOf(instance),
		RawState:   cmp.Or(string(orZero(instance.State).Name), "unreported"),
	}
	addName(&machine, sdk.ToString(instance.PublicDnsName))
	machine.AddAddresses(sdk.ToString(instance.PublicIpAddress), sdk.ToString(instance.Ipv6Address))
	if isInVPCs(sdk.ToString(instance.VpcId), vpcs) {
		addPrivateName(&machine, sdk.ToString(instance.PrivateDnsName))
		machine.AddAddresses(sdk.ToString(instance.PrivateIpAddress))
	}
	for _, tag := range instance.Tags {
		if sdk.ToString(tag.Key) == "Name" {
			addName(&machine, sdk.ToString(tag.Value))
		}
	}
	for i := range instance.NetworkInterfaces {
		addInterface(&machine, &instance.NetworkInterfaces[i], vpcs)
	}
	return machine
}

func addInterface(machine *infra.Machine, nic *types.InstanceNetworkInterface, vpcs []string) {
	inVPC := isInVPCs(sdk.ToString(nic.VpcId), vpcs)
	if inVPC {
		addPrivateName(machine, sdk.ToString(nic.PrivateDnsName))
	}
	for _, address := range nic.PrivateIpAddresses {
		if inVPC {
			machine.AddAddresses(sdk.ToString(address.PrivateIpAddress))
		}
		if address.Association != nil {
			machine.AddAddresses(sdk.ToString(address.Association.PublicIp))
		}
	}
	for _, address := range nic.Ipv6Addresses {
		machine.AddAddresses(sdk.ToString(address.Ipv6Address))
	}

	// LaunchTime moves with every start. The first interface was attached when the instance was made.
	attachment := orZero(nic.Attachment)
	isFirst := sdk.ToInt32(attachment.DeviceIndex) == 0 && sdk.ToInt32(attachment.NetworkCardIndex) == 0
	if isFirst && attachment.AttachTime != nil {
		machine.Created = *attachment.AttachTime
	}
}

// orZero reads a part of the reply that EC2 may leave out.
func orZero[T any](part *T) T {
	if part == nil {
		var zero T
		return zero
	}
	return *part
}

// isInVPCs is also true if the source names no VPC, or EC2 reports none.
func isInVPCs(vpc string, vpcs []string) bool {
	return len(vpcs) == 0 || vpc == "" || slices.Contains(vpcs, vpc)
}

func addName(machine *infra.Machine, name string) {
	if name != "" && !slices.Contains(machine.Names, name) {
		machine.Names = append(machine.Names, name)
	}
}

// addPrivateName adds the short form too: an instance takes its domain from its VPC's DHCP options, which the API does not show.
func addPrivateName(machine *infra.Machine, name string) {
	addName(machine, name)
	addName(machine, infra.ShortName(name))
}

func stateOf(instance *types.Instance) infra.State {
	switch orZero(instance.State).Name {
	case types.InstanceStateNamePending, types.InstanceStateNameRunning:
		return infra.StateRunning
	case types.InstanceStateNameStopping:
		return infra.StateHalted
	case types.InstanceStateNameStopped:
		// A hibernated instance is "stopped" too, yet resumes with its pods running.
		canHibernate := sdk.ToBool(orZero(instance.HibernationOptions).Configured)
		reason := sdk.ToString(orZero(instance.StateReason).Code)
		if canHibernate || strings.Contains(reason, "Hibernate") {
			return infra.StateHalted
		}
		return infra.StateOff
	case types.InstanceStateNameTerminated:
		return infra.StateTerminated
	}
	return infra.StateOther
}
