package hclouddouble

import (
	"fmt"
	"net/netip"
	"time"

	"nodecleanup.dev/node-cleanup/test/doubles"
)

type object = map[string]any

// server has a server's identity, state and addresses, and none of its hardware, image or prices.
type server struct {
	ID        int       `json:"id"`
	Name      string    `json:"name"`
	Status    string    `json:"status"`
	Created   time.Time `json:"created"`
	PublicNet struct {
		IPv4 *publicIP `json:"ipv4"`
		IPv6 *publicIP `json:"ipv6"`
	} `json:"public_net"`
	PrivateNet []privateNet `json:"private_net"`
}

type publicIP struct {
	IP      string `json:"ip"`
	Blocked bool   `json:"blocked"`
}

type privateNet struct {
	Network  int      `json:"network"`
	IP       string   `json:"ip"`
	AliasIPs []string `json:"alias_ips"`
}

// serverOf files the machine's IP by its kind: private, public IPv4, or within the server's IPv6 network.
func serverOf(machine doubles.Machine) server {
	s := server{ID: machine.Number, Name: machine.Name, Status: statusOf(machine.State), Created: machine.Created, PrivateNet: []privateNet{}}
	switch ip, err := netip.ParseAddr(machine.IP); {
	case err != nil:
	case ip.Is6():
		s.PublicNet.IPv6 = &publicIP{IP: netip.PrefixFrom(ip, 64).Masked().String()}
	case !ip.IsPrivate():
		s.PublicNet.IPv4 = &publicIP{IP: machine.IP}
	default:
		network := NetworkID
		if machine.Place == OtherNetwork {
			network = OtherNetworkID
		}
		s.PrivateNet = []privateNet{{Network: network, IP: machine.IP, AliasIPs: []string{}}}
	}
	return s
}

func statusOf(state doubles.State) string {
	switch state {
	case doubles.Running:
		return "running"
	case doubles.Off:
		return "off"
	case doubles.Halted:
		return "stopping"
	default:
		return fmt.Sprintf("undocumented-%d", state)
	}
}

func networks() []object {
	return []object{
		{"id": NetworkID, "name": Network, "ip_range": "10.0.0.0/8"},
		{"id": OtherNetworkID, "name": OtherNetwork, "ip_range": "10.0.0.0/8"},
	}
}

func metaOf(page, perPage, total int) object {
	last := max((total+perPage-1)/perPage, 1)
	paging := object{"page": page, "per_page": perPage, "previous_page": nil, "next_page": nil, "last_page": last, "total_entries": total}
	if page > 1 {
		paging["previous_page"] = page - 1
	}
	if page < last {
		paging["next_page"] = page + 1
	}
	return object{"pagination": paging}
}
