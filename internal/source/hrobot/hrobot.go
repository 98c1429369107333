// Package hrobot asks Hetzner Robot whether dedicated servers are still in the account.
package hrobot

import (
	"context"
	"encoding/json"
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
		Kind: "hrobot", IDPrefixes: []string{idPrefix, legacyPrefix}, Keys: infra.ByName | infra.ByAddress,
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
	return provider{client}, nil
}

func (provider) Parse(providerID string) (infra.ID, error) {
	for _, prefix := range []string{idPrefix, legacyPrefix} {
		if rest, ok := strings.CutPrefix(providerID, prefix); ok {
			number, err := strconv.ParseUint(rest, 10, 63)
			if err != nil || number == 0 {
				return infra.ID{}, errors.New("expected " + prefix + "<server number>, with a number above 0")
			}
			return infra.ID{Key: idPrefix + strconv.FormatUint(number, 10)}, nil
		}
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
	for i, id := range ids {
		if direct && lookups[i].Machine == nil {
			lookups[i].Machine, lookups[i].Err = p.api.server(ctx, id)
		}
	}
	return lookups
}

func (p provider) List(ctx context.Context, _ infra.Keys) (infra.Inventory, error) {
	machines, err := p.api.servers(ctx)
	return infra.Inventory{Machines: machines}, err
}

// entry is a server as Robot wraps it, alone or in a list.
type entry struct {
	Server struct {
		Number  uint64   `json:"server_number"`
		Name    string   `json:"server_name"`
		Status  string   `json:"status"`
		MainIP  string   `json:"server_ip"`
		IPv6Net string   `json:"server_ipv6_net"`
		IPs     []string `json:"ip"`
		Subnets []struct {
			IP   string      `json:"ip"`
			Mask json.Number `json:"mask"`
		} `json:"subnet"`
	} `json:"server"`
}

// machine ignores the cancelled flag: a cancelled server runs on for as long as it is paid for.
func (e entry) machine() infra.Machine {
	server := e.Server
	number := strconv.FormatUint(server.Number, 10)
	machine := infra.Machine{
		ID: idPrefix + number, Aliases: []string{legacyPrefix + number}, Names: []string{server.Name}, RawState: server.Status,
	}
	if server.Status == "ready" {
		machine.State = infra.StateRunning
	}
	machine.AddAddresses(server.MainIP, server.IPv6Net+"/64")
	machine.AddAddresses(server.IPs...)
	for _, subnet := range server.Subnets {
		machine.AddAddresses(subnet.IP + "/" + subnet.Mask.String())
	}
	return machine
}
