package oci

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/url"
	"slices"

	"nodecleanup.dev/node-cleanup/internal/infra"
)

// List implements infra.Provider.
func (p *provider) List(ctx context.Context, keys infra.Keys) (infra.Inventory, error) {
	if len(p.compartments) == 0 {
		return infra.Inventory{}, infra.CannotList("set compartments on the source, to find the machines of Nodes that have no OCID")
	}
	if err := p.client.Open(ctx); err != nil {
		return infra.Inventory{}, err
	}
	regions := p.regions
	if len(regions) == 0 {
		regions = []string{p.client.Token.home.name}
	}
	var machines []infra.Machine
	var gap, addressGap error
	for _, region := range regions {
		for _, compartment := range p.compartments {
			instances, err := p.client.listInstances(ctx, region, compartment, anyState)
			gap = cmp.Or(gap, err)
			var addresses map[string][]string
			if keys.Has(infra.ByAddress) && len(instances) > 0 {
				addresses, err = p.client.privateAddresses(ctx, region, compartment)
				addressGap = cmp.Or(addressGap, err)
			}
			for _, found := range instances {
				machine := found.machine()
				machine.AddAddresses(addresses[found.ID]...)
				machines = append(machines, machine)
			}
		}
	}
	return infra.Inventory{
		Machines: machines,
		Gaps:     map[infra.Keys]error{infra.ByName: gap, infra.ByAddress: cmp.Or(gap, addressGap)},
	}, nil
}

// privateAddresses returns each instance's private IPv4 addresses, with a list for each subnet rather than a read for each VNIC.
func (c *client) privateAddresses(ctx context.Context, region, compartment string) (map[string][]string, error) {
	type attachment struct{ InstanceID, VnicID, SubnetID, LifecycleState string }
	type privateIP struct{ VnicID, IPAddress string }

	attachments, failure := listAll[attachment](ctx, c, region, "/vnicAttachments", url.Values{"compartmentId": {compartment}})
	instanceOf := map[string]string{}
	subnets := map[string]bool{}
	for _, a := range attachments {
		if a.LifecycleState == "DETACHED" || a.VnicID == "" || a.SubnetID == "" {
			continue
		}
		instanceOf[a.VnicID] = a.InstanceID
		subnets[a.SubnetID] = true
	}
	addresses := map[string][]string{}
	for _, subnet := range slices.Sorted(maps.Keys(subnets)) {
		ips, err := listAll[privateIP](ctx, c, region, "/privateIps", url.Values{"subnetId": {subnet}})
		failure = cmp.Or(failure, err)
		for _, ip := range ips {
			if instance, ok := instanceOf[ip.VnicID]; ok {
				addresses[instance] = append(addresses[instance], ip.IPAddress)
			}
		}
	}
	if failure != nil {
		return addresses, fmt.Errorf("listing addresses in %s, which needs inspect vnic-attachments and private-ips: %w", region, failure)
	}
	return addresses, nil
}
