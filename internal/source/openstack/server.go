package openstack

import (
	"strings"
	"time"
	"unicode"

	"nodecleanup.dev/node-cleanup/internal/infra"
)

// server is the part of Nova's reply that we use. The SDK's own type keeps many times as much.
type server struct {
	ID string `json:"id"`
	// Name is nil for a server in a cell that is down.
	Name       *string `json:"name"`
	Hostname   string  `json:"OS-EXT-SRV-ATTR:hostname"`
	TenantID   string  `json:"tenant_id"`
	Status     string  `json:"status"`
	Task       string  `json:"OS-EXT-STS:task_state"`
	Created    string  `json:"created"`
	AccessIPv4 string  `json:"accessIPv4"`
	AccessIPv6 string  `json:"accessIPv6"`
	Addresses  map[string][]struct {
		Addr string `json:"addr"`
	} `json:"addresses"`
}

func (s server) inDownCell() bool { return s.Name == nil }

// isDeleted proves no more than a 404 does: where a host is cut off, Nova only updates its records, and the guest may run on.
func (s server) isDeleted() bool { return s.Status == "DELETED" }

func (s server) machine(api *nova) infra.Machine {
	id := strings.ToLower(s.ID)
	machine := infra.Machine{
		ID:         providerID("", id),
		Aliases:    []string{providerID(api.region, id)},
		InstanceID: id,
		UUID:       id,
		Names:      []string{*s.Name, hostnameOf(*s.Name), s.Hostname},
		State:      s.state(),
		RawState:   s.Status,
		// Only an administrator sees another project's server, and gets a plain 404 once that role is taken away.
		MayBeHidden: s.TenantID != api.projectID,
	}
	machine.Created, _ = time.Parse(time.RFC3339, s.Created)
	machine.AddAddresses(s.AccessIPv4, s.AccessIPv6)
	for _, network := range s.Addresses {
		for _, address := range network {
			machine.AddAddresses(address.Addr)
		}
	}
	return machine
}

func (s server) state() infra.State {
	switch s.Status {
	case "ACTIVE", "BUILD", "REBOOT", "HARD_REBOOT", "REBUILD", "PASSWORD", "MIGRATING", "RESIZE", "VERIFY_RESIZE", "REVERT_RESIZE":
		return infra.StateRunning
	case "SHUTOFF", "SHELVED", "SHELVED_OFFLOADED":
		if s.Task != "" {
			// Nova keeps this status while a task starts or unshelves the server.
			return infra.StateHalted
		}
		return infra.StateOff
	case "PAUSED", "SUSPENDED", "SOFT_DELETED":
		return infra.StateHalted
	}
	return infra.StateOther
}

// hostnameOf returns the host name that Nova gives a server of that name.
func hostnameOf(name string) string {
	const maxLabelLength = 63
	hostname := strings.Map(func(r rune) rune {
		switch {
		case strings.ContainsRune(" _.-", r):
			return '-'
		case r <= unicode.MaxASCII && (unicode.IsLetter(r) || unicode.IsDigit(r)):
			return unicode.ToLower(r)
		}
		return -1
	}, name)
	return strings.Trim(hostname[:min(len(hostname), maxLabelLength)], "-")
}
