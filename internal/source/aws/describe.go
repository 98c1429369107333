package aws

import (
	"context"
	"errors"
	"slices"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"nodecleanup.dev/node-cleanup/internal/infra"
	"nodecleanup.dev/node-cleanup/internal/source/connect"
)

// pageSizes are tried in turn, until the pages fit our bounds on a reply. An instance's entry grows with its
// addresses, and the VPC CNI gives a large instance up to 750 of those.
var pageSizes = []int{500, 100, 20}

// describeFunc is the SDK's DescribeInstances. A field that held the SDK's whole client would keep every call of EC2 in the binary.
type describeFunc func(context.Context, *ec2.DescribeInstancesInput, ...func(*ec2.Options)) (*ec2.DescribeInstancesOutput, error)

// describeMatching returns the instances that pass the filters. After an error, those of the earlier pages are returned too.
func (p *provider) describeMatching(ctx context.Context, region string, filters ...types.Filter) (machines []infra.Machine, err error) {
	for _, size := range pageSizes {
		machines, err = p.describe(ctx, region, ec2.DescribeInstancesInput{Filters: filters, MaxResults: new(int32(size))})
		if !connect.IsTooLarge(err) {
			break
		}
	}
	return machines, err
}

// describeFirst reads by id as many of the ids as fit one reply, since EC2 does not page such a call. batch holds the ids that it asked for.
func (p *provider) describeFirst(ctx context.Context, region string, ids []string) (batch []string, machines []infra.Machine, err error) {
	for _, size := range pageSizes {
		batch = ids[:min(len(ids), batchSize, size)]
		machines, err = p.describe(ctx, region, ec2.DescribeInstancesInput{InstanceIds: batch})
		if !connect.IsTooLarge(err) || len(batch) <= slices.Min(pageSizes) {
			break
		}
	}
	return batch, machines, err
}

// describe reads every page. The SDK's paginator would follow a list that never ends.
func (p *provider) describe(ctx context.Context, region string, input ec2.DescribeInstancesInput) ([]infra.Machine, error) {
	// An account can hide the instances that AWS manages for it.
	input.IncludeManagedResources = new(true)
	inRegion := func(o *ec2.Options) { o.Region = region }

	const maxPages = 1000
	var machines []infra.Machine
	err := connect.EachPage(maxPages, func(token string) (connect.Page, error) {
		if token != "" {
			input.NextToken = &token
		}
		page, err := p.describeInstances(ctx, &input, inRegion)
		if err != nil {
			return connect.Page{}, err
		}
		onPage, err := machinesIn(page, p.vpcs)
		machines = append(machines, onPage...)
		return connect.Page{Entries: len(onPage), Next: sdk.ToString(page.NextToken)}, err
	})
	if err != nil {
		return machines, explain(region, err)
	}
	return machines, nil
}

func machinesIn(page *ec2.DescribeInstancesOutput, vpcs []string) ([]infra.Machine, error) {
	// The SDK takes an empty body, or any other XML, for a page with nothing on it.
	if page.Reservations == nil {
		return nil, errors.New("the reply has no reservationSet; check the endpoint")
	}
	var machines []infra.Machine
	for _, reservation := range page.Reservations {
		for i := range reservation.Instances {
			instance := &reservation.Instances[i]
			if sdk.ToString(instance.InstanceId) == "" {
				return machines, errors.New("the reply has an instance with no id")
			}
			machines = append(machines, machineOf(instance, vpcs))
		}
	}
	return machines, nil
}
