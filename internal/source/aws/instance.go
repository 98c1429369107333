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

func (i *instance) machine(vpcs []string) infra.Machine {
	machine := infra.Machine{
		ID: instanceRef{i.Zone, i.ID}.providerID(), Aliases: []string{instanceRef{id: i.ID}.providerID()}, InstanceID: i.ID,
		State: i.state(), RawState: cmp.Or(i.State, "unreported"),
	}
	add := func(name string, addresses ...string) {
		if name != "" && !slices.Contains(machine.Names, name) {
			machine.Names = append(machine.Names, name)
		}
		machine.AddAddresses(addresses...)
	}
	addPrivate := func(vpc, name string, addresses ...string) {
		if len(vpcs) == 0 || vpc == "" || slices.Contains(vpcs, vpc) {
			add(name, addresses...)
			// An instance takes its domain from its VPC's DHCP options, which the API does not show.
			add(infra.ShortName(name))
		}
	}
	add(i.PublicName, i.PublicIP, i.IPv6)
	addPrivate(i.VPC, i.PrivateName, i.PrivateIP)
	for _, tag := range i.Tags {
		if tag.Key == "Name" {
			add(tag.Value)
		}
	}
	for _, nic := range i.Interfaces {
		addPrivate(nic.VPC, nic.PrivateName, nic.PrivateIPs...)
		add("", slices.Concat(nic.PublicIPs, nic.IPv6s)...)
		// LaunchTime moves with every start. The first interface was attached when the instance was made.
		if nic.Device == 0 && nic.Card == 0 && !nic.Attached.IsZero() {
			machine.Created = nic.Attached
		}
	}
	return machine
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
