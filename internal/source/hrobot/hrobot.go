// Package hrobot asks Hetzner Robot whether dedicated servers are still in the account.
package hrobot

import (
	"context"
	"errors"
	"strconv"
	"strings"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/infra"
	"nodecleanup.dev/node-cleanup/internal/source/connect"
)

const (
	idPrefix     = "hrobot://"
	legacyPrefix = "hcloud://bm-"
)

// Traits returns the fixed facts about Hetzner Robot.
func Traits() infra.Traits {
	return infra.Traits{
		Kind:       "hrobot",
		IDPrefixes: []string{idPrefix, legacyPrefix},
		Keys:       infra.ByName | infra.ByAddress,
	}
}

type provider struct{ api *api }

// ListsRentals implements infra.RentalLister.
func (provider) ListsRentals() {}

// New returns the provider for the account that the Secret's user belongs to.
func New(_ v1alpha1.HRobotSource, env *connect.Env) (infra.Provider, error) {
	client, err := newAPI(env)
	if err != nil {
		return nil, err
	}
	return provider{api: client}, nil
}

// Parse implements infra.Provider.
func (provider) Parse(providerID string) (infra.ID, error) {
	for _, prefix := range []string{idPrefix, legacyPrefix} {
		rest, ok := strings.CutPrefix(providerID, prefix)
		if !ok {
			continue
		}
		number, err := strconv.ParseUint(rest, 10, 63)
		if err != nil || number == 0 {
			return infra.ID{}, errors.New("expected " + prefix + "<server number>, with a number above 0")
		}
		return infra.ID{Key: idPrefix + strconv.FormatUint(number, 10)}, nil
	}
	return infra.ID{}, infra.ErrNotMine
}

// Get answers from the list, which is one call whatever the account's size.
func (p provider) Get(ctx context.Context, ids []infra.ID, direct bool) []infra.Lookup {
	machines, err := p.api.servers(ctx)
	if err != nil {
		return infra.FailAll(ids, err)
	}
	lookups := infra.PickFrom(machines, ids)
	if !direct {
		return lookups
	}
	for i, id := range ids {
		if lookups[i].Machine == nil {
			lookups[i].Machine, lookups[i].Err = p.api.server(ctx, id)
		}
	}
	return lookups
}

// RehearseMiss implements infra.MissRehearser. A server that the list lacks is read by itself.
func (p provider) RehearseMiss(ctx context.Context, id infra.ID) error {
	_, err := p.api.server(ctx, id)
	return err
}

// List implements infra.Provider.
func (p provider) List(ctx context.Context, _ infra.Keys) (infra.Inventory, error) {
	machines, err := p.api.servers(ctx)
	return infra.Inventory{Machines: machines}, err
}
