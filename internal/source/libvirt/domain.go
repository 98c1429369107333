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
	// needResults makes libvirt's list return the domains, and not only their number.
	needResults = 1
)

// domain is one host's copy of a domain.
type domain struct {
	uuid       uuid.UUID
	name       string
	systemUUID string

	active     bool
	running    bool
	saved      bool
	persistent bool
	// leftBehind is true for the definition that stays where a domain has migrated from.
	leftBehind bool
}

func listDomains(client *golibvirt.Libvirt, keys infra.Keys) ([]domain, error) {
	all, _, err := client.ConnectListAllDomains(needResults, 0)
	if err != nil {
		return nil, err
	}
	running, err := listUUIDs(client, golibvirt.ConnectListDomainsRunning)
	if err != nil {
		return nil, err
	}
	saved, err := listUUIDs(client, golibvirt.ConnectListDomainsManagedsave)
	if err != nil {
		return nil, err
	}
	persistent, err := listUUIDs(client, golibvirt.ConnectListDomainsPersistent)
	if err != nil {
		return nil, err
	}
	version, err := client.ConnectGetLibVersion()
	if err != nil {
		return nil, err
	}
	needsDefinitions := keys.Has(infra.ByUUID) && version >= hwUUIDSince

	domains := make([]domain, len(all))
	for i, listed := range all {
		d := domain{
			uuid:       uuid.UUID(listed.UUID),
			name:       listed.Name,
			systemUUID: uuid.UUID(listed.UUID).String(),
			active:     listed.ID >= 0,
			running:    running[listed.UUID],
			saved:      saved[listed.UUID],
			persistent: persistent[listed.UUID],
		}
		err := d.readShutoffReason(client, listed)
		if err == nil && needsDefinitions {
			err = d.readDefinition(client, listed)
		}
		// A domain that was removed since the list was made stays as it was listed.
		if err != nil && !golibvirt.IsNotFound(err) {
			return nil, err
		}
		domains[i] = d
	}
	return domains, nil
}

// listUUIDs returns the set of the domains that pass the filter.
func listUUIDs(client *golibvirt.Libvirt, filter golibvirt.ConnectListAllDomainsFlags) (map[golibvirt.UUID]bool, error) {
	listed, _, err := client.ConnectListAllDomains(needResults, filter)
	if err != nil {
		return nil, err
	}
	uuids := map[golibvirt.UUID]bool{}
	for _, d := range listed {
		uuids[d.UUID] = true
	}
	return uuids, nil
}

// readShutoffReason finds out why an inactive domain is off, which the list does not tell.
func (d *domain) readShutoffReason(client *golibvirt.Libvirt, listed golibvirt.Domain) error {
	if d.active {
		return nil
	}
	state, reason, err := client.DomainGetState(listed, 0)
	if err != nil {
		return err
	}
	d.takeState(golibvirt.DomainState(state), golibvirt.DomainShutoffReason(reason))
	return nil
}

// readDefinition finds the UUID that the guest is shown, which only the domain's XML holds.
func (d *domain) readDefinition(client *golibvirt.Libvirt, listed golibvirt.Domain) error {
	definition, err := client.DomainGetXMLDesc(listed, 0)
	if err != nil {
		return err
	}
	return d.takeDefinition(definition)
}

func (d *domain) takeState(state golibvirt.DomainState, reason golibvirt.DomainShutoffReason) {
	d.active = state != golibvirt.DomainShutoff
	if d.active {
		return
	}
	d.leftBehind = reason == golibvirt.DomainShutoffMigrated
	if reason == golibvirt.DomainShutoffSaved {
		d.saved = true
	}
}

func (d *domain) takeDefinition(definition string) error {
	var parsed struct {
		HWUUID string `xml:"hwuuid"`
	}
	if err := xml.Unmarshal([]byte(definition), &parsed); err != nil {
		return fmt.Errorf("the definition of the domain %s is not XML", d.uuid)
	}
	d.systemUUID = cmp.Or(parsed.HWUUID, d.systemUUID)
	return nil
}
