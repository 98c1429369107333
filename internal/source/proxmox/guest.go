package proxmox

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	"nodecleanup.dev/node-cleanup/internal/infra"
)

// guest is a VM, container or template in the cluster's list.
type guest struct {
	VMID   int    `json:"vmid"`
	Type   string `json:"type"`
	Host   string `json:"node"`
	Status string `json:"status"`
	// Name is empty while the host sends no statistics.
	Name    string `json:"name"`
	Lock    string `json:"lock"`
	HAState string `json:"hastate"`

	// read is true once this round has tried to read the UUID.
	read    bool
	uuid    string
	uuidErr error
}

func (g *guest) machine(region string) infra.Machine {
	machine := infra.Machine{
		ID:       vmProviderID(region, g.VMID),
		Names:    []string{g.Name},
		UUID:     g.uuid,
		UUIDErr:  g.uuidErr,
		State:    g.state(),
		RawState: g.Status,
	}
	if g.uuid != "" {
		machine.Aliases = []string{scheme + g.uuid, scheme + swapped(g.uuid)}
	}
	return machine
}

func (g *guest) state() infra.State {
	switch g.Status {
	case "running", "inmigrate", "finish-migrate", "postmigrate":
		return infra.StateRunning
	case "paused", "suspended", "prelaunch":
		return infra.StateHalted
	case "stopped":
		if g.Lock != "" {
			// The VM is hibernated, or in a backup or a migration.
			return infra.StateHalted
		}
		if !slices.Contains([]string{"", "stopped", "disabled", "ignored"}, g.HAState) {
			// The HA manager is about to start the VM.
			return infra.StateHalted
		}
		return infra.StateOff
	}
	return infra.StateOther
}

// vmConfig is the part of a VM's configuration that bears on its UUID.
type vmConfig struct {
	Digest string `json:"digest"`
	SMBIOS string `json:"smbios1"`
	Args   string `json:"args"`
	Lock   string `json:"lock"`
}

// uuidArgument matches -uuid, and uuid= in -smbios, where only type 1 has one. A value may be quoted, and hold spaces.
var uuidArgument = regexp.MustCompile(`(?:^|\s)['"]?--?(?:` + uuidOption + `|` + smbiosOption + `)['"]?([^\s,'"]*)`)

// These match each option from its name up to the UUID.
const (
	uuidOption   = `uuid['"]?\s+`
	smbiosOption = `smbios['"]?\s+(?:'[^']*,|"[^"]*,|(?:[^\s'"]|'[^']*'|"[^"]*")*,|['"])?uuid=`
)

// uuid returns "" for a VM that has none.
func (c vmConfig) uuid() (string, error) {
	if c.Digest == "" {
		return "", errUnexpectedReply
	}
	// QEMU takes the last UUID that it is given, and args come after Proxmox's own options.
	matches := uuidArgument.FindAllStringSubmatch(c.Args, -1)
	if len(matches) > 0 {
		uuid := matches[len(matches)-1][1]
		if !infra.IsUUID(uuid) {
			return "", errors.New("its args option sets a UUID that cannot be read")
		}
		return strings.ToLower(uuid), nil
	}
	for setting := range strings.SplitSeq(c.SMBIOS, ",") {
		uuid, ok := strings.CutPrefix(setting, "uuid=")
		if !ok {
			continue
		}
		if !infra.IsUUID(uuid) {
			return "", errors.New("its smbios1 option holds no valid UUID")
		}
		return strings.ToLower(uuid), nil
	}
	if c.Lock == "create" || c.Lock == "clone" {
		return "", errors.New("it is still being created or restored")
	}
	return "", nil
}
