package infra_test

import (
	"context"
	"strings"

	"nodecleanup.dev/node-cleanup/internal/infra"
)

func Traits() infra.Traits {
	return infra.Traits{Kind: "acme", IDPrefixes: []string{"acme://"}, Keys: infra.ByName}
}

type provider struct{ sdk *acmeClient }

func (provider) Parse(providerID string) (infra.ID, error) {
	if !strings.HasPrefix(providerID, "acme://") {
		return infra.ID{}, infra.ErrNotMine
	}
	return infra.ID{Key: providerID}, nil
}

// Get answers from the list. Acme's list is always complete and current, so a direct read is no surer.
func (p provider) Get(ctx context.Context, ids []infra.ID, _ bool) []infra.Lookup {
	inventory, err := p.List(ctx, infra.ByID)
	if err != nil {
		return infra.FailAll(ids, err)
	}
	return infra.PickFrom(inventory.Machines, ids)
}

// Any other status maps to the zero value, infra.StateOther.
var states = map[string]infra.State{"running": infra.StateRunning, "off": infra.StateOff}

func (p provider) List(ctx context.Context, _ infra.Keys) (infra.Inventory, error) {
	servers, err := p.sdk.ListServers(ctx)
	if err != nil {
		return infra.Inventory{}, err
	}
	var machines []infra.Machine
	for _, server := range servers {
		machines = append(machines, infra.Machine{
			ID:       "acme://" + server.ID,
			Names:    []string{server.Name},
			State:    states[server.Status],
			RawState: server.Status,
		})
	}
	return infra.Inventory{Machines: machines}, nil
}
