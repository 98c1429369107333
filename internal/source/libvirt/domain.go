package libvirt

import (
	"cmp"
	"encoding/xml"
	"fmt"

	golibvirt "github.com/digitalocean/go-libvirt"
	"github.com/google/uuid"

	"nodecleanup.dev/node-cleanup/internal/infra"
)

const (
	// hwUUIDSince is the version from which a guest can be shown another UUID than its domain's.
	hwUUIDSince = 11_006_000
	// transient is the Handle of a domain that no host has a definition of.
	transient = "transient"
)

// domain is one host's copy of a domain.
type domain struct {
	uuid       uuid.UUID
	name       string
	systemUUID string

	active, running, saved, persistent bool
	// leftBehind is true for the definition that stays where a domain has migrated from.
	leftBehind bool
}

func listDomains(client *golibvirt.Libvirt, keys infra.Keys) ([]domain, error) {
	all, _, err := client.ConnectListAllDomains(1, 0)
	if err != nil {
		return nil, err
	}
	among := map[golibvirt.ConnectListAllDomainsFlags]map[golibvirt.UUID]bool{
		golibvirt.ConnectListDomainsRunning: {}, golibvirt.ConnectListDomainsManagedsave: {}, golibvirt.ConnectListDomainsPersistent: {},
	}
	for filter, members := range among {
		listed, _, err := client.ConnectListAllDomains(1, filter)
		if err != nil {
			return nil, err
		}
		for _, d := range listed {
			members[d.UUID] = true
		}
	}
	version, err := client.ConnectGetLibVersion()
	if err != nil {
		return nil, err
	}
	domains := make([]domain, len(all))
	for i, d := range all {
		domains[i] = domain{
			uuid: uuid.UUID(d.UUID), name: d.Name, systemUUID: uuid.UUID(d.UUID).String(), active: d.ID >= 0,
			running: among[golibvirt.ConnectListDomainsRunning][d.UUID], saved: among[golibvirt.ConnectListDomainsManagedsave][d.UUID],
			persistent: among[golibvirt.ConnectListDomainsPersistent][d.UUID],
		}
		// One that has gone since the list stays as it was listed.
		if err := domains[i].readDetails(client, d, keys.Has(infra.ByUUID) && version >= hwUUIDSince); err != nil && !golibvirt.IsNotFound(err) {
			return nil, err
		}
	}
	return domains, nil
}

func (d *domain) readDetails(client *golibvirt.Libvirt, listed golibvirt.Domain, withDefinition bool) error {
	if !d.active {
		state, reason, err := client.DomainGetState(listed, 0)
		if err != nil {
			return err
		}
		d.takeState(golibvirt.DomainState(state), golibvirt.DomainShutoffReason(reason))
	}
	if !withDefinition {
		return nil
	}
	definition, err := client.DomainGetXMLDesc(listed, 0)
	if err != nil {
		return err
	}
	return d.takeDefinition(definition)
}

func (d *domain) takeState(state golibvirt.DomainState, reason golibvirt.DomainShutoffReason) {
	if d.active = state != golibvirt.DomainShutoff; !d.active {
		d.leftBehind, d.saved = reason == golibvirt.DomainShutoffMigrated, d.saved || reason == golibvirt.DomainShutoffSaved
	}
}

func (d *domain) takeDefinition(definition string) error {
	var parsed struct {
		HWUUID string `xml:"hwuuid"`
	}
	if xml.Unmarshal([]byte(definition), &parsed) != nil {
		return fmt.Errorf("the definition of the domain %s is not XML", d.uuid)
	}
	d.systemUUID = cmp.Or(parsed.HWUUID, d.systemUUID)
	return nil
}

// state also ranks the copies of a domain: the highest speaks for all.
func (d domain) state() (rank int, _ infra.State, raw string) {
	switch {
	case d.running:
		return 4, infra.StateRunning, "running"
	case d.active:
		return 3, infra.StateHalted, "paused, stopping or crashed"
	case d.saved:
		return 2, infra.StateHalted, "saved"
	case !d.leftBehind:
		return 1, infra.StateOff, "shut off"
	}
	return 0, infra.StateHalted, "shut off where it migrated from, and on no other host"
}

// machinesOf makes one machine of all the copies of each domain.
func machinesOf(domains []domain) []infra.Machine {
	var machines []infra.Machine
	at, ranks := map[uuid.UUID]int{}, map[uuid.UUID]int{}
	for _, d := range domains {
		i, seen := at[d.uuid]
		if !seen {
			i, at[d.uuid] = len(machines), len(machines)
			machines = append(machines, infra.Machine{ID: scheme + d.uuid.String(), Handle: transient})
		}
		machine := &machines[i]
		if machine.Names = append(machine.Names, d.name); d.persistent {
			machine.Handle = ""
		}
		if rank, state, raw := d.state(); !seen || rank > ranks[d.uuid] {
			ranks[d.uuid], machine.State, machine.RawState, machine.UUID = rank, state, raw, d.systemUUID
		}
	}
	return machines
}
