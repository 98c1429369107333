// Package azure finds Azure VMs, on their own or in either kind of scale set.
package azure

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/infra"
	"nodecleanup.dev/node-cleanup/internal/source/connect"
)

const (
	// Up to this many VMs are read one by one: lists are large, and have a far smaller quota.
	fewVMs        = 16
	parallelReads = 4
)

// Traits returns the fixed facts about Azure.
func Traits() infra.Traits {
	return infra.Traits{
		Kind: "azure", IDPrefixes: []string{idPrefix}, TalosPlatform: "azure",
		Keys: infra.ByName | infra.ByUUID, UUIDIsID: true, ReusesIDs: true,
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
	p := &provider{}
	p.groups, p.noGroups = groupsToSearch(spec, c)
	if p.client, err = newClient(c, env, transport); err != nil {
		return nil, err
	}
	return p, nil
}

func groupsToSearch(spec v1alpha1.AzureSource, c config) ([]collection, error) {
	subscription, names := cmp.Or(spec.Subscription, c.subscription), spec.ResourceGroups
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

// Get implements infra.Provider.
func (p *provider) Get(ctx context.Context, ids []infra.ID, direct bool) []infra.Lookup {
	if err := p.client.signIn(ctx); err != nil {
		return infra.FailAll(ids, err)
	}
	settled := map[string]infra.Lookup{}
	// A list may lag, and still show the VM that had a name before.
	if !direct {
		settled = p.settleByLists(ctx, ids)
	}
	return connect.GetEach(ctx, ids, parallelReads, func(ctx context.Context, id infra.ID) (*infra.Machine, error) {
		if lookup, ok := settled[id.Key]; ok {
			return lookup.Machine, lookup.Err
		}
		r, err := parseProviderID(id.Key)
		if err != nil {
			return nil, err
		}
		found, err := p.client.read(ctx, r)
		switch {
		case isMiss(r, err):
			return nil, nil
		case err != nil:
			return nil, fmt.Errorf("reading the VM: %w", err)
		}
		return new(found.machine()), nil
	})
}

// settleByLists lists each collection that holds many of the ids. It leaves
// open what a list leaves out, as Azure filters lists by permission.
func (p *provider) settleByLists(ctx context.Context, ids []infra.ID) map[string]infra.Lookup {
	asked := map[collection]map[resource]bool{}
	for _, id := range ids {
		if r, err := parseProviderID(id.Key); err == nil {
			if asked[r.collection] == nil {
				asked[r.collection] = map[resource]bool{}
			}
			asked[r.collection][r] = true
		}
	}
	settled := map[string]infra.Lookup{}
	var found []vm
	for in, wanted := range asked {
		if len(wanted) <= fewVMs {
			continue
		}
		listed, err := p.client.list(ctx, in)
		for _, v := range listed {
			if wanted[v.resource] {
				found = append(found, v)
			}
		}
		if err == nil {
			continue
		}
		var unlisted infra.Lookup
		if !isSetGone(in, err) {
			unlisted.Err = fmt.Errorf("listing VMs: %w", err)
		}
		for r := range wanted {
			settled[r.providerID()] = unlisted
		}
	}
	p.addPowerStates(ctx, found)
	for _, v := range found {
		settled[v.providerID()] = infra.Lookup{Machine: new(v.machine())}
	}
	return settled
}
