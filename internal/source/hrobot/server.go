package hrobot

import (
	"encoding/json"
	"strconv"

	"nodecleanup.dev/node-cleanup/internal/infra"
)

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
		ID:       idPrefix + number,
		Aliases:  []string{legacyPrefix + number},
		Names:    []string{server.Name},
		RawState: server.Status,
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
