package aws

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"nodecleanup.dev/node-cleanup/internal/infra"
)

type instancePage struct {
	Reservations *struct {
		Instances []*instance `xml:"item>instancesSet>item"`
	} `xml:"reservationSet"`
	NextToken string `xml:"nextToken"`
}

// instance holds the fields that we use.
type instance struct {
	ID           string `xml:"instanceId"`
	Zone         string `xml:"placement>availabilityZone"`
	State        string `xml:"instanceState>name"`
	StateReason  string `xml:"stateReason>code"`
	CanHibernate bool   `xml:"hibernationOptions>configured"`
	VPC          string `xml:"vpcId"`
	PublicName   string `xml:"dnsName"`
	PublicIP     string `xml:"ipAddress"`
	IPv6         string `xml:"ipv6Address"`
	PrivateName  string `xml:"privateDnsName"`
	PrivateIP    string `xml:"privateIpAddress"`
	Tags         []struct {
		Key   string `xml:"key"`
		Value string `xml:"value"`
	} `xml:"tagSet>item"`
	Interfaces []struct {
		VPC         string    `xml:"vpcId"`
		PrivateName string    `xml:"privateDnsName"`
		PrivateIPs  []string  `xml:"privateIpAddressesSet>item>privateIpAddress"`
		PublicIPs   []string  `xml:"privateIpAddressesSet>item>association>publicIp"`
		IPv6s       []string  `xml:"ipv6AddressesSet>item>ipv6Address"`
		Device      int       `xml:"attachment>deviceIndex"`
		Card        int       `xml:"attachment>networkCardIndex"`
		Attached    time.Time `xml:"attachment>attachTime"`
	} `xml:"networkInterfaceSet>item"`
}

// machine leaves out the private names and addresses of any VPC but those, if some are given.
func (i *instance) machine(vpcs []string) infra.Machine {
	machine := infra.Machine{
		ID:         instanceRef{zone: i.Zone, id: i.ID}.providerID(),
		Aliases:    []string{instanceRef{id: i.ID}.providerID()},
		InstanceID: i.ID,
		State:      i.state(),
		RawState:   cmp.Or(i.State, "unreported"),
	}
	addName(&machine, i.PublicName)
	machine.AddAddresses(i.PublicIP, i.IPv6)
	if isInVPCs(i.VPC, vpcs) {
		addPrivateName(&machine, i.PrivateName)
		machine.AddAddresses(i.PrivateIP)
	}
	for _, tag := range i.Tags {
		if tag.Key == "Name" {
			addName(&machine, tag.Value)
		}
	}
	for _, nic := range i.Interfaces {
		if isInVPCs(nic.VPC, vpcs) {
			addPrivateName(&machine, nic.PrivateName)
			machine.AddAddresses(nic.PrivateIPs...)
		}
		machine.AddAddresses(nic.PublicIPs...)
		machine.AddAddresses(nic.IPv6s...)

		// LaunchTime moves with every start. The first interface was attached when the instance was made.
		isFirst := nic.Device == 0 && nic.Card == 0
		if isFirst && !nic.Attached.IsZero() {
			machine.Created = nic.Attached
		}
	}
	return machine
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

func (i *instance) state() infra.State {
	switch i.State {
	case "pending", "running":
		return infra.StateRunning
	case "stopping":
		return infra.StateHalted
	case "stopped":
		// A hibernated instance is "stopped" too, yet resumes with its pods running.
		if i.CanHibernate || strings.Contains(i.StateReason, "Hibernate") {
			return infra.StateHalted
		}
		return infra.StateOff
	case "terminated":
		return infra.StateTerminated
	}
	return infra.StateOther
}
