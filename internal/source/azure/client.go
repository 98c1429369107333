package azure

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/arm"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/cloud"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"
	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/compute/armcompute/v9"

	"nodecleanup.dev/node-cleanup/internal/source/connect"
)

const (
	// The SDK's own version may be too new for the national clouds.
	apiVersion = "2025-04-01"
	mostPages  = 1000
)

// client makes the calls to Resource Manager.
type client struct {
	credential azcore.TokenCredential
	audience   string
	options    *arm.ClientOptions
}

func clientOptions(c config, transport policy.Transporter) azcore.ClientOptions {
	return azcore.ClientOptions{
		Cloud: cloud.Configuration{
			ActiveDirectoryAuthorityHost: c.authority,
			Services:                     map[cloud.ServiceName]cloud.ServiceConfiguration{cloud.ResourceManager: {Endpoint: c.endpoint, Audience: c.audience}},
		},
		Transport: transport,
		Retry:     policy.RetryOptions{MaxRetries: -1},
	}
}

func newClient(c config, env *connect.Env, transport *http.Client) (*client, error) {
	credential, err := newCredential(c, env, transport)
	if err != nil {
		return nil, err
	}
	endpoint, err := url.Parse(c.endpoint)
	if err != nil {
		return nil, err
	}
	// Registering a resource provider would be a write.
	options := &arm.ClientOptions{ClientOptions: clientOptions(c, transport), DisableRPRegistration: true}
	options.APIVersion = apiVersion
	options.PerCallPolicies = []policy.Policy{onlyOrigin(originOf(endpoint))}
	return &client{credential, c.audience, options}, nil
}

// onlyOrigin keeps the token from following a nextLink to another host.
type onlyOrigin string

// Do implements policy.Policy.
func (o onlyOrigin) Do(request *policy.Request) (*http.Response, error) {
	if originOf(request.Raw().URL) != string(o) {
		return nil, errors.New("the link to the next page leads to another host")
	}
	return request.Next()
}

// originOf drops the default port, which Azure spells out in some links.
func originOf(u *url.URL) string {
	return strings.ToLower(u.Scheme + "://" + strings.TrimSuffix(u.Host, ":443"))
}

// signIn makes a bad credential cost one attempt in a round, not one for each VM. The SDK keeps the token.
func (c *client) signIn(ctx context.Context) error {
	_, err := c.credential.GetToken(ctx, policy.TokenRequestOptions{Scopes: []string{c.audience + "/.default"}, EnableCAE: true})
	return err
}

// read returns one VM, with its power state.
func (c *client) read(ctx context.Context, r resource) (vm, error) {
	factory, err := armcompute.NewClientFactory(r.subscription, c.credential, c.options)
	if err != nil {
		return vm{}, err
	}
	var found vm
	view := armcompute.InstanceViewTypesInstanceView
	if r.set == "" {
		var reply armcompute.VirtualMachinesClientGetResponse
		reply, err = factory.NewVirtualMachinesClient().Get(ctx, r.group, r.name, &armcompute.VirtualMachinesClientGetOptions{Expand: &view})
		found = fromVM(&reply.VirtualMachine)
	} else {
		var reply armcompute.VirtualMachineScaleSetVMsClientGetResponse
		reply, err = factory.NewVirtualMachineScaleSetVMsClient().Get(ctx, r.group, r.set, r.name, &armcompute.VirtualMachineScaleSetVMsClientGetOptions{Expand: &view})
		found = fromMember(&reply.VirtualMachineScaleSetVM)
	}
	if err == nil && found.resource != r {
		err = errIncomplete
	}
	return found, explain(err)
}

// list returns a collection's VMs; after an error, those read so far. Only a scale set's come with power states.
func (c *client) list(ctx context.Context, in collection) ([]vm, error) {
	factory, err := armcompute.NewClientFactory(in.subscription, c.credential, c.options)
	if err != nil {
		return nil, err
	}
	if in.set == "" {
		return allPages(ctx, factory.NewVirtualMachinesClient().NewListPager(in.group, nil), fromVM,
			func(page armcompute.VirtualMachinesClientListResponse) ([]*armcompute.VirtualMachine, *string) {
				return page.Value, page.NextLink
			})
	}
	options := &armcompute.VirtualMachineScaleSetVMsClientListOptions{Expand: new("instanceView")}
	return allPages(ctx, factory.NewVirtualMachineScaleSetVMsClient().NewListPager(in.group, in.set, options), fromMember,
		func(page armcompute.VirtualMachineScaleSetVMsClientListResponse) ([]*armcompute.VirtualMachineScaleSetVM, *string) {
			return page.Value, page.NextLink
		})
}

// listStatuses returns a subscription's VMs with their power states, and little else.
func (c *client) listStatuses(ctx context.Context, subscription string) ([]vm, error) {
	vms, err := armcompute.NewVirtualMachinesClient(subscription, c.credential, c.options)
	if err != nil {
		return nil, err
	}
	return allPages(ctx, vms.NewListAllPager(&armcompute.VirtualMachinesClientListAllOptions{StatusOnly: new("true")}), fromVM,
		func(page armcompute.VirtualMachinesClientListAllResponse) ([]*armcompute.VirtualMachine, *string) {
			return page.Value, page.NextLink
		})
}

type scaleSet struct {
	name     string
	flexible bool
}

func (c *client) listScaleSets(ctx context.Context, group collection) ([]scaleSet, error) {
	sets, err := armcompute.NewVirtualMachineScaleSetsClient(group.subscription, c.credential, c.options)
	if err != nil {
		return nil, err
	}
	return allPages(ctx, sets.NewListPager(group.group, nil),
		func(set *armcompute.VirtualMachineScaleSet) scaleSet {
			return scaleSet{strings.ToLower(value(set.Name)), value(value(set.Properties).OrchestrationMode) == armcompute.OrchestrationModeFlexible}
		},
		func(page armcompute.VirtualMachineScaleSetsClientListResponse) ([]*armcompute.VirtualMachineScaleSet, *string) {
			return page.Value, page.NextLink
		})
}

// allPages keeps little of each item, so that only one page of the SDK's large models is alive at a time.
func allPages[Page, Item, Kept any](
	ctx context.Context, pager *runtime.Pager[Page], keep func(*Item) Kept, open func(Page) (items []*Item, nextLink *string),
) (kept []Kept, err error) {
	err = connect.EachPage(mostPages, func(string) (string, error) {
		page, err := pager.NextPage(ctx)
		if err != nil {
			return "", explain(err)
		}
		items, next := open(page)
		if items == nil {
			return "", errIncomplete
		}
		for _, item := range items {
			if item == nil {
				return "", errIncomplete
			}
			kept = append(kept, keep(item))
		}
		return value(next), nil
	})
	return kept, err
}
