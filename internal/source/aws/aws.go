// Package aws finds machines in Amazon EC2.
package aws

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/infra"
	"nodecleanup.dev/node-cleanup/internal/source/connect"
)

// maxParallel is how many regions, and zones in each, are asked at a time, so that one that hangs delays no other.
const maxParallel = 8

// Traits returns the fixed facts about EC2.
func Traits() infra.Traits {
	return infra.Traits{
		Kind:          "aws",
		IDPrefixes:    []string{scheme, "i-"},
		TalosPlatform: "aws",
		Keys:          infra.ByName | infra.ByAddress,
	}
}

type provider struct {
	describeInstances describeFunc
	// regions are searched for a Node whose id names no zone.
	regions []string
	vpcs    []string
}

// New returns the provider. It makes no call.
func New(spec v1alpha1.AWSSource, env *connect.Env) (infra.Provider, error) {
	for _, region := range spec.Regions {
		if !isRegion(region) {
			return nil, fmt.Errorf("regions: %q is not a region such as eu-west-1", region)
		}
	}
	client, regions, err := newClient(env, slices.Sorted(slices.Values(spec.Regions)))
	if err != nil {
		return nil, err
	}
	return &provider{describeInstances: client.DescribeInstances, regions: regions, vpcs: spec.VPCIDs}, nil
}

const errNoRegion = infra.CannotList("no region is known; set regions on the aws source")

// List implements infra.Provider. A region that fails leaves a gap.
func (p *provider) List(ctx context.Context, _ infra.Keys) (infra.Inventory, error) {
	if len(p.regions) == 0 {
		return infra.Inventory{}, errNoRegion
	}
	machines := make([][]infra.Machine, len(p.regions))
	failures := make([]error, len(p.regions))
	connect.InParallel(p.regions, maxParallel, func(i int, region string) {
		machines[i], failures[i] = p.describeMatching(ctx, region)
	})
	inventory := infra.Inventory{Machines: slices.Concat(machines...)}
	if err := errors.Join(failures...); err != nil {
		inventory.Gaps = map[infra.Keys]error{infra.ByName: err, infra.ByAddress: err}
	}
	return inventory, nil
}

// ListerFor implements infra.ScopeLister. A providerID can name a region that the source does not search.
func (p *provider) ListerFor(_ context.Context, scope string) (infra.Provider, bool) {
	// The scope of an id with no zone is all of the source's regions.
	if scope == strings.Join(p.regions, ",") || slices.Contains(p.regions, scope) {
		return nil, false
	}
	other := *p
	other.regions = []string{scope}
	return &other, true
}
