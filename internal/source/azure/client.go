package azure

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/arm"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/cloud"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"

	"nodecleanup.dev/node-cleanup/internal/source/connect"
)

const (
	// apiVersion is not the latest, which may be too new for the national clouds.
	apiVersion = "2025-04-01"
	maxPages   = 1000
)

// client makes the calls to Resource Manager, through the SDK's pipeline. The SDK's clients for compute take long to compile.
type client struct {
	credential azcore.TokenCredential
	audience   string
	arm        *arm.Client
}

func clientOptions(c config, transport policy.Transporter) azcore.ClientOptions {
	return azcore.ClientOptions{
		Cloud: cloud.Configuration{
			ActiveDirectoryAuthorityHost: c.authority,
			Services: map[cloud.ServiceName]cloud.ServiceConfiguration{
				cloud.ResourceManager: {Endpoint: c.endpoint, Audience: c.audience},
			},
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
	manager, err := arm.NewClient("node-cleanup", "v1.0.0", credential, options)
	if err != nil {
		return nil, err
	}
	return &client{credential: credential, audience: c.audience, arm: manager}, nil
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

// url returns the URL of a path under a subscription or, if the collection names one, under its group.
func (c *client) url(in collection, query string, path ...string) string {
	parts := []string{"subscriptions", in.subscription}
	if in.group != "" {
		parts = append(parts, "resourceGroups", in.group)
	}
	parts = append(parts, "providers", "Microsoft.Compute")
	if in.set != "" {
		parts = append(parts, "virtualMachineScaleSets", in.set)
	}
	parts = append(parts, path...)

	address := c.arm.Endpoint()
	for _, part := range parts {
		address += "/" + url.PathEscape(part)
	}
	return address + "?" + query
}

func (c *client) get(ctx context.Context, address string, into any) error {
	request, err := runtime.NewRequestForNextLink(ctx, http.MethodGet, c.arm.Endpoint(), address)
	if err != nil {
		return explain(err)
	}
	reply, err := c.arm.Pipeline().Do(request) //nolint:bodyclose // The pipeline has read the body.
	if err != nil {
		return explain(err)
	}
	if reply.StatusCode != http.StatusOK {
		return explain(runtime.NewResponseError(reply))
	}
	if err := runtime.UnmarshalAsJSON(reply, into); err != nil {
		return errIncomplete
	}
	return nil
}

const withPowerState = "$expand=instanceView"

// read returns one VM, with its power state.
func (c *client) read(ctx context.Context, r resource) (vm, error) {
	address := c.url(r.collection, withPowerState, "virtualMachines", r.name)
	var reply vmReply
	if err := c.get(ctx, address, &reply); err != nil {
		return vm{}, err
	}
	found := reply.vm()
	if found.resource != r {
		return vm{}, errIncomplete
	}
	return found, nil
}

// list returns a collection's VMs; after an error, those read so far. Only a scale set's come with power states.
func (c *client) list(ctx context.Context, in collection) ([]vm, error) {
	query := ""
	if in.set != "" {
		query = withPowerState
	}
	return allPages(ctx, c, c.url(in, query, "virtualMachines"), (*vmReply).vm)
}

// listStatuses returns a subscription's VMs with their power states, and little else.
func (c *client) listStatuses(ctx context.Context, subscription string) ([]vm, error) {
	address := c.url(collection{subscription: subscription}, "statusOnly=true", "virtualMachines")
	return allPages(ctx, c, address, (*vmReply).vm)
}

type scaleSet struct {
	name     string
	flexible bool
}

func (c *client) listScaleSets(ctx context.Context, group collection) ([]scaleSet, error) {
	type reply struct {
		Name       string
		Properties struct{ OrchestrationMode string }
	}
	return allPages(ctx, c, c.url(group, "", "virtualMachineScaleSets"), func(set *reply) scaleSet {
		return scaleSet{
			name:     strings.ToLower(set.Name),
			flexible: set.Properties.OrchestrationMode == "Flexible",
		}
	})
}

// allPages returns what keep makes of each item of a list; after an error, of those read so far.
func allPages[Item, Kept any](ctx context.Context, c *client, first string, keep func(*Item) Kept) ([]Kept, error) {
	var kept []Kept
	err := connect.EachPage(maxPages, func(link string) (connect.Page, error) {
		var page struct {
			Value    []*Item
			NextLink string
		}
		if err := c.get(ctx, cmp.Or(link, first), &page); err != nil {
			return connect.Page{}, err
		}
		if page.Value == nil || slices.Contains(page.Value, nil) {
			return connect.Page{}, errIncomplete
		}
		for _, item := range page.Value {
			kept = append(kept, keep(item))
		}
		return connect.Page{Entries: len(page.Value), Next: page.NextLink}, nil
	})
	return kept, err
}
