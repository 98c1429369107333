// Package azure finds Azure VMs, on their own or in either kind of scale set.
package azure

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"os"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/infra"
	"nodecleanup.dev/node-cleanup/internal/source/connect"
)

const (
	// maxSingleReads is the most VMs that are read one by one. Lists are large, and have a far smaller quota.
	maxSingleReads = 16
	parallelReads  = 4
)

// Traits returns the fixed facts about Azure.
func Traits() infra.Traits {
	return infra.Traits{
		Kind:          "azure",
		IDPrefixes:    []string{idPrefix},
		TalosPlatform: "azure",
		Keys:          infra.ByName | infra.ByUUID,
		UUIDIsID:      true,
		ReusesIDs:     true,
	}
}

type provider struct {
	client *client
	// groups are searched for Nodes without an id. noGroups is why there are none.
	groups   []collection
	noGroups error
}

// New returns the provider. It makes no call.
func New(spec v1alpha1.AzureSource, env *connect.Env) (infra.Provider, error) {
	c, err := readConfig(env.Secret, os.Getenv)
	if err != nil {
		return nil, err
	}
	env.Conceal(c.clientSecret, url.QueryEscape(c.clientSecret), c.certificatePassword)
	transport, err := env.HTTPClient(connect.HTTPOptions{CA: c.ca})
	if err != nil {
		return nil, err
	}
	client, err := newClient(c, env, transport)
	if err != nil {
		return nil, err
	}
	groups, noGroups := groupsToSearch(spec, c)
	return &provider{client: client, groups: groups, noGroups: noGroups}, nil
}

func groupsToSearch(spec v1alpha1.AzureSource, c config) ([]collection, error) {
	subscription := cmp.Or(spec.Subscription, c.subscription)
	names := spec.ResourceGroups
	if len(names) == 0 {
		names = []string{c.group}
	}
	if subscription == "" || names[0] == "" {
		return nil, errors.New("set subscription and resourceGroups on the source, to find the machines of Nodes that have no azure:// providerID")
	}
	var groups []collection
	for _, name := range names {
		group, err := newGroup(subscription, name)
		if err != nil {
			return nil, fmt.Errorf("the resource groups to search: %w", err)
		}
		groups = append(groups, group)
	}
	return groups, nil
}

// Parse implements infra.Provider. The scope is the group, so that one pool can witness the end of another.
func (p *provider) Parse(providerID string) (infra.ID, error) {
	r, err := parseProviderID(providerID)
	if err != nil {
		return infra.ID{}, err
	}
	return infra.ID{Key: r.providerID(), Scope: r.subscription + "/" + r.group, NamesScope: true}, nil
}
