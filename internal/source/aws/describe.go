package aws

import (
	"context"
	"errors"
	"slices"
	"strings"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/source/connect"
)

const (
	// pageSize keeps a reply to a few megabytes.
	pageSize  = int32(500)
	mostPages = 1000
)

// describe reads every page. With an error, it also returns the machines that it saw before it.
func (p *provider) describe(ctx context.Context, region string, input ec2.DescribeInstancesInput) ([]existence.Machine, error) {
	// An account can hide the instances that AWS manages for it.
	input.IncludeManagedResources = new(true)
	var machines []existence.Machine
	err := connect.EachPage(mostPages, func(string) (string, error) {
		page, err := p.client.DescribeInstances(ctx, &input, func(o *ec2.Options) { o.Region = region })
		if err != nil {
			return "", err
		}
		// The SDK decodes any body without a reservationSet as a success.
		if page.Reservations == nil {
			return "", errors.New("the reply has no reservationSet; check the endpoint")
		}
		for _, reservation := range page.Reservations {
			for i := range reservation.Instances {
				if sdk.ToString(reservation.Instances[i].InstanceId) == "" {
					return "", errors.New("the reply has an instance with no id")
				}
				machines = append(machines, machineOf(&reservation.Instances[i], p.vpcs))
			}
		}
		input.NextToken = page.NextToken
		return sdk.ToString(page.NextToken), nil
	})
	if err != nil {
		return machines, explain(region, err)
	}
	return machines, nil
}

func machineOf(instance *types.Instance, vpcs []string) existence.Machine {
	ref := instanceRef{id: sdk.ToString(instance.InstanceId)}
	machine := existence.Machine{InstanceID: ref.id, Aliases: []string{ref.providerID()}}
	if instance.Placement != nil {
		ref.zone = sdk.ToString(instance.Placement.AvailabilityZone)
	}
	machine.ID = ref.providerID()
	machine.State, machine.RawState = stateOf(instance)

	add := func(name, address *string) {
		if sdk.ToString(name) != "" && !slices.Contains(machine.Names, *name) {
			machine.Names = append(machine.Names, *name)
		}
		machine.AddAddresses(sdk.ToString(address))
	}
	addPrivate := func(vpc, name, address *string) {
		if len(vpcs) == 0 || vpc == nil || slices.Contains(vpcs, *vpc) {
			add(name, address)
		}
	}
	add(instance.PublicDnsName, instance.PublicIpAddress)
	add(nil, instance.Ipv6Address)
	addPrivate(instance.VpcId, instance.PrivateDnsName, instance.PrivateIpAddress)
	for _, tag := range instance.Tags {
		if sdk.ToString(tag.Key) == "Name" {
			add(tag.Value, nil)
		}
	}
	for _, nic := range instance.NetworkInterfaces {
		addPrivate(nic.VpcId, nic.PrivateDnsName, nil)
		for _, address := range nic.PrivateIpAddresses {
			addPrivate(nic.VpcId, nil, address.PrivateIpAddress)
			if address.Association != nil {
				add(nil, address.Association.PublicIp)
			}
		}
		for _, address := range nic.Ipv6Addresses {
			add(nil, address.Ipv6Address)
		}
		// LaunchTime moves with every start. The first interface was attached when the instance was made.
		if link := nic.Attachment; link != nil && sdk.ToInt32(link.DeviceIndex) == 0 && sdk.ToInt32(link.NetworkCardIndex) == 0 {
			machine.Created = sdk.ToTime(link.AttachTime)
		}
	}
	return machine
}

func stateOf(instance *types.Instance) (existence.State, string) {
	if instance.State == nil {
		return existence.StateOther, "unreported"
	}
	state := existence.StateOther
	switch instance.State.Name {
	case types.InstanceStateNamePending, types.InstanceStateNameRunning:
		state = existence.StateRunning
	case types.InstanceStateNameStopping:
		state = existence.StateHalted
	case types.InstanceStateNameStopped:
		state = existence.StateOff
		if mayBeHibernated(instance) {
			state = existence.StateHalted
		}
	case types.InstanceStateNameTerminated:
		state = existence.StateTerminated
	}
	return state, string(instance.State.Name)
}

// mayBeHibernated matters because a hibernated instance is "stopped" too, yet resumes with its pods running.
func mayBeHibernated(instance *types.Instance) bool {
	return instance.HibernationOptions != nil && sdk.ToBool(instance.HibernationOptions.Configured) ||
		instance.StateReason != nil && strings.Contains(sdk.ToString(instance.StateReason.Code), "Hibernate")
}
