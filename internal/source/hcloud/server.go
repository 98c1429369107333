package hcloud

import (
	"cmp"
	"strconv"
	"time"

	sdk "github.com/hetznercloud/hcloud-go/v2/hcloud"

	"nodecleanup.dev/node-cleanup/internal/infra"
)

// anyNetwork takes a server's private addresses from all of its networks.
const anyNetwork = 0

// server holds the few fields that we use. The SDK's type also keeps an image and a price list for each.
type server struct {
	ID        int64            `json:"id"`
	Name      string           `json:"name"`
	Status    sdk.ServerStatus `json:"status"`
	Created   time.Time        `json:"created"`
	PublicNet struct {
		IPv4 address `json:"ipv4"`
		IPv6 address `json:"ipv6"`
	} `json:"public_net"`
	PrivateNet []struct {
		Network  int64    `json:"network"`
		IP       string   `json:"ip"`
		AliasIPs []string `json:"alias_ips"`
	} `json:"private_net"`
}

type address struct {
	IP string `json:"ip"`
}

func lacksID(s server) bool { return s.ID < 1 }

func compareIDs(a, b server) int { return cmp.Compare(a.ID, b.ID) }

func providerIDOf(id int64) string { return idPrefix + strconv.FormatInt(id, 10) }

func (s server) machine(network int64) infra.Machine {
	machine := infra.Machine{
		ID:       providerIDOf(s.ID),
		Names:    []string{s.Name},
		Created:  s.Created,
		State:    stateOf(s.Status),
		RawState: string(s.Status),
	}
	machine.AddAddresses(s.PublicNet.IPv4.IP, s.PublicNet.IPv6.IP)
	for _, private := range s.PrivateNet {
		if network == anyNetwork || private.Network == network {
			machine.AddAddresses(private.IP)
			machine.AddAddresses(private.AliasIPs...)
		}
	}
	return machine
}

func machinesOf(servers []server, network int64) []infra.Machine {
	machines := make([]infra.Machine, len(servers))
	for i, s := range servers {
		machines[i] = s.machine(network)
	}
	return machines
}

func stateOf(status sdk.ServerStatus) infra.State {
	switch status {
	case sdk.ServerStatusRunning, sdk.ServerStatusInitializing, sdk.ServerStatusStarting, sdk.ServerStatusMigrating, sdk.ServerStatusRebuilding:
		return infra.StateRunning
	case sdk.ServerStatusStopping:
		return infra.StateHalted
	case sdk.ServerStatusOff:
		return infra.StateOff
	default:
		return infra.StateOther
	}
}
