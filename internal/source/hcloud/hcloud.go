// Package hcloud asks Hetzner Cloud whether servers exist.
package hcloud

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/source/connect"
)

const (
	idPrefix = "hcloud://"
	// fewIDs is the usual round, one suspect and its witnesses, which is not worth a look at the list.
	fewIDs        = 4
	parallelReads = 16
)

// Traits returns the fixed facts about Hetzner Cloud.
func Traits() existence.Traits {
	return existence.Traits{
		Kind:          "hcloud",
		IDPrefixes:    []string{idPrefix},
		TalosPlatform: "hcloud",
		Keys:          existence.ByName | existence.ByAddress,
		ListsEveryID:  true,
	}
}

type provider struct {
	api     *api
	network string
}

// New returns the provider for the project that the Secret's token belongs to.
func New(spec v1alpha1.HCloudSource, env *connect.Env) (existence.Provider, error) {
	client, err := newAPI(env)
	if err != nil {
		return nil, err
	}
	return &provider{api: client, network: spec.Network}, nil
}

func (p *provider) Parse(providerID string) (existence.ID, error) {
	rest, ok := strings.CutPrefix(providerID, idPrefix)
	// hcloud://bm-N is a dedicated server, which only Robot knows.
	if !ok || strings.HasPrefix(rest, "bm-") {
		return existence.ID{}, existence.ErrNotMine
	}
	number, err := strconv.ParseUint(rest, 10, 63)
	if err != nil || number == 0 {
		return existence.ID{}, errors.New("expected hcloud://<server id>, with a number above 0")
	}
	return existence.ID{Key: providerIDOf(int64(number))}, nil
}

func (p *provider) Get(ctx context.Context, ids []existence.ID, direct bool) []existence.Lookup {
	lookups := p.lookUp(ctx, ids, direct)
	if !slices.ContainsFunc(lookups, isMiss) {
		return lookups
	}
	if _, err := p.networkID(ctx); err != nil {
		for i := range lookups {
			if isMiss(lookups[i]) {
				lookups[i].Err = err
			}
		}
	}
	return lookups
}

// lookUp reads the servers one by one or lists them all, whichever takes fewer calls.
func (p *provider) lookUp(ctx context.Context, ids []existence.ID, direct bool) []existence.Lookup {
	// Most ids of a direct round are missing, and each of those has to be read by itself.
	if direct || len(ids) <= fewIDs {
		return p.readEach(ctx, ids)
	}
	first, err := p.api.page(ctx, 1)
	if err != nil {
		return existence.FailAll(ids, err)
	}
	if len(ids) <= scanCost(first) {
		return p.readEach(ctx, ids)
	}
	servers, err := scan(ctx, first, p.api.page)
	if err != nil {
		return existence.FailAll(ids, err)
	}
	return existence.PickFrom(machinesOf(servers, anyNetwork), ids)
}

func (p *provider) readEach(ctx context.Context, ids []existence.ID) []existence.Lookup {
	return connect.GetEach(ctx, ids, parallelReads, func(ctx context.Context, id existence.ID) (*existence.Machine, error) {
		found, err := p.api.server(ctx, strings.TrimPrefix(id.Key, idPrefix))
		if found == nil {
			return nil, err
		}
		machine := found.machine(anyNetwork)
		return &machine, nil
	})
}

func (p *provider) List(ctx context.Context, _ existence.Keys) (existence.Inventory, error) {
	network, err := p.networkID(ctx)
	if err != nil {
		return existence.Inventory{}, err
	}
	first, err := p.api.page(ctx, 1)
	if err != nil {
		return existence.Inventory{}, err
	}
	servers, err := scan(ctx, first, p.api.page)
	return existence.Inventory{Machines: machinesOf(servers, network)}, err
}

// networkID finds the policy's network, and so proves that the token is of the right project.
func (p *provider) networkID(ctx context.Context) (int64, error) {
	if p.network == "" {
		return anyNetwork, nil
	}
	return p.api.network(ctx, p.network)
}

func isMiss(lookup existence.Lookup) bool { return lookup.Machine == nil && lookup.Err == nil }
