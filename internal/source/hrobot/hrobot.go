// Package hrobot asks Hetzner Robot whether dedicated servers are still in the account.
package hrobot

import (
	"context"
	"encoding/json"
	"errors"
	"strconv"
	"strings"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/source/connect"
)

const (
	idPrefix     = "hrobot://"
	legacyPrefix = "hcloud://bm-"
)

// Traits returns the fixed facts about Hetzner Robot.
func Traits() existence.Traits {
	return existence.Traits{
		Kind: "hrobot", IDPrefixes: []string{idPrefix, legacyPrefix}, Keys: existence.ByName | existence.ByAddress,
		NoPowerState: true, KeepsIDInOtherUse: true,
	}
}

type provider struct{ api *api }

// New returns the provider for the account that the Secret's user belongs to.
func New(_ v1alpha1.HRobotSource, env *connect.Env) (existence.Provider, error) {
	client, err := newAPI(env)
	if err != nil {
		return nil, err
	}
	return provider{client}, nil
}

func (provider) Parse(providerID string) (existence.ID, error) {
	for _, prefix := range []string{idPrefix, legacyPrefix} {
		if rest, ok := strings.CutPrefix(providerID, prefix); ok {
			number, err := strconv.ParseUint(rest, 10, 63)
			if err != nil || number == 0 {
				return existence.ID{}, errors.New("expected " + prefix + "<server number>, with a number above 0")
			}
			return existence.ID{Key: idPrefix + strconv.FormatUint(number, 10)}, nil
		}
	}
	return existence.ID{}, existence.ErrNotMine
}

// Get answers from the list, which is one call whatever the account's size.
func (p provider) Get(ctx context.Context, ids []existence.ID, direct bool) []existence.Lookup {
	machines, err := p.api.servers(ctx)
	if err != nil {
		return existence.FailAll(ids, err)
	}
	lookups := existence.PickFrom(machines, ids)
	for i, id := range ids {
		if direct && lookups[i].Machine == nil {
			lookups[i].Machine, lookups[i].Err = p.api.server(ctx, id)
		}
	}
	return lookups
}

func (p provider) List(ctx context.Context, _ existence.Keys) (existence.Inventory, error) {
	machines, err := p.api.servers(ctx)
	return existence.Inventory{Machines: machines}, err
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
func (e entry) machine() existence.Machine {
	server := e.Server
	number := strconv.FormatUint(server.Number, 10)
	machine := existence.Machine{
		ID: idPrefix + number, Aliases: []string{legacyPrefix + number}, Names: []string{server.Name}, RawState: server.Status,
	}
	if server.Status == "ready" {
		machine.State = existence.StateRunning
	}
	machine.AddAddresses(server.MainIP, server.IPv6Net+"/64")
	machine.AddAddresses(server.IPs...)
	for _, subnet := range server.Subnets {
		machine.AddAddresses(subnet.IP + "/" + subnet.Mask.String())
	}
	return machine
}
