// Package hcloud asks Hetzner Cloud whether servers exist.
package hcloud

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/infra"
	"nodecleanup.dev/node-cleanup/internal/source/connect"
)

const (
	idPrefix = "hcloud://"
	// maxSingleReads is the usual round, one suspect and its witnesses, which is not worth a look at the list.
	maxSingleReads = 4
	parallelReads  = 16
)

// Traits returns the fixed facts about Hetzner Cloud.
func Traits() infra.Traits {
	return infra.Traits{
		Kind:          "hcloud",
		IDPrefixes:    []string{idPrefix},
		TalosPlatform: "hcloud",
		Keys:          infra.ByName | infra.ByAddress,
	}
}

type provider struct {
	api     *api
	network string
}

// New returns the provider for the project that the Secret's token belongs to.
func New(spec v1alpha1.HCloudSource, env *connect.Env) (infra.Provider, error) {
	client, err := newAPI(env)
	if err != nil {
		return nil, err
	}
	return &provider{api: client, network: spec.Network}, nil
}

// ListsEveryID implements infra.FullLister.
func (*provider) ListsEveryID() {}

// Parse implements infra.Provider.
func (p *provider) Parse(providerID string) (infra.ID, error) {
	rest, ok := strings.CutPrefix(providerID, idPrefix)
	// hcloud://bm-N is a dedicated server, which only Robot knows.
	if !ok || strings.HasPrefix(rest, "bm-") {
		return infra.ID{}, infra.ErrNotMine
	}
	number, err := strconv.ParseUint(rest, 10, 63)
	if err != nil || number == 0 {
		return infra.ID{}, errors.New("expected hcloud://<server id>, with a number above 0")
	}
	return infra.ID{Key: providerIDOf(int64(number))}, nil
}

// Get implements infra.Provider.
func (p *provider) Get(ctx context.Context, ids []infra.ID, direct bool) []infra.Lookup {
	var lookups []infra.Lookup
	if direct {
		// Most ids of a direct round are missing, and each of those has to be read by itself.
		lookups = p.readEach(ctx, ids)
	} else {
		lookups = p.readOrList(ctx, ids)
	}
	if !slices.ContainsFunc(lookups, isMiss) {
		return lookups
	}

	// A token of another project misses every server, so a miss counts only if the policy's network is found.
	_, err := p.networkID(ctx)
	if err == nil {
		return lookups
	}
	for i := range lookups {
		if isMiss(lookups[i]) {
			lookups[i].Err = err
		}
	}
	return lookups
}

// readOrList reads the servers one by one or lists them all, whichever takes fewer calls.
func (p *provider) readOrList(ctx context.Context, ids []infra.ID) []infra.Lookup {
	if len(ids) <= maxSingleReads {
		return p.readEach(ctx, ids)
	}
	first, err := p.api.page(ctx, 1)
	if err != nil {
		return infra.FailAll(ids, err)
	}
	if len(ids) <= scanCost(first) {
		return p.readEach(ctx, ids)
	}
	servers, err := scan(ctx, first, p.api.page)
	if err != nil {
		return infra.FailAll(ids, err)
	}
	return infra.PickFrom(machinesOf(servers, anyNetwork), ids)
}

func (p *provider) readEach(ctx context.Context, ids []infra.ID) []infra.Lookup {
	return connect.GetEach(ctx, ids, parallelReads, func(ctx context.Context, id infra.ID) (*infra.Machine, error) {
		found, err := p.api.server(ctx, strings.TrimPrefix(id.Key, idPrefix))
		if found == nil {
			return nil, err
		}
		machine := found.machine(anyNetwork)
		return &machine, nil
	})
}

// List implements infra.Provider.
func (p *provider) List(ctx context.Context, _ infra.Keys) (infra.Inventory, error) {
	network, err := p.networkID(ctx)
	if err != nil {
		return infra.Inventory{}, err
	}
	first, err := p.api.page(ctx, 1)
	if err != nil {
		return infra.Inventory{}, err
	}
	servers, err := scan(ctx, first, p.api.page)
	return infra.Inventory{Machines: machinesOf(servers, network)}, err
}

// networkID finds the policy's network, and so proves that the token is of the right project.
func (p *provider) networkID(ctx context.Context) (int64, error) {
	if p.network == "" {
		return anyNetwork, nil
	}
	return p.api.network(ctx, p.network)
}

func isMiss(lookup infra.Lookup) bool { return lookup.Machine == nil && lookup.Err == nil }
