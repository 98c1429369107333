// Package providerdouble is an infra.Provider in memory, for tests of matching and trust.
package providerdouble

import (
	"context"
	"errors"
	"slices"
	"strings"

	"nodecleanup.dev/node-cleanup/internal/infra"
)

// Provider owns the ids fake://<name> and fake://<scope>/<name>, and finds fake://? unusable. A test sets its fields between calls.
type Provider struct {
	Machines []infra.Machine
	// NamesScope is passed on in each parsed id.
	NamesScope bool

	// GetErrs fails the lookups in a scope. Get misses the ids in Hidden, which List still shows.
	GetErrs map[string]error
	Hidden  []string
	ListErr error
	Gaps    map[infra.Keys]error

	// Gets and Lists hold what each call asked for.
	Gets  []Get
	Lists []infra.Keys
}

// Get is one call of Provider.Get.
type Get struct {
	IDs    []string
	Direct bool
}

// Traits describes a cloud that knows every key, and whose ids are never reused.
func Traits() infra.Traits {
	return infra.Traits{Kind: "fake", TalosPlatform: "fake", Keys: infra.ByName | infra.ByAddress | infra.ByUUID}
}

// Parse implements infra.Provider.
func (p *Provider) Parse(providerID string) (infra.ID, error) {
	rest, mine := strings.CutPrefix(providerID, "fake://")
	switch {
	case !mine:
		return infra.ID{}, infra.ErrNotMine
	case rest == "", rest == "?":
		return infra.ID{}, errors.New("it names no machine")
	}
	id := infra.ID{Key: providerID, NamesScope: p.NamesScope}
	if scope, _, scoped := strings.Cut(rest, "/"); scoped {
		id.Scope = scope
	}
	return id, nil
}

// Get implements infra.Provider.
func (p *Provider) Get(_ context.Context, ids []infra.ID, direct bool) []infra.Lookup {
	call, lookups := Get{Direct: direct}, infra.PickFrom(p.Machines, ids)
	for i, id := range ids {
		call.IDs = append(call.IDs, id.Key)
		if err := p.GetErrs[id.Scope]; err != nil || slices.Contains(p.Hidden, id.Key) {
			lookups[i] = infra.Lookup{Err: err}
		}
	}
	p.Gets = append(p.Gets, call)
	return lookups
}

// List implements infra.Provider.
func (p *Provider) List(_ context.Context, keys infra.Keys) (infra.Inventory, error) {
	p.Lists = append(p.Lists, keys)
	if p.ListErr != nil {
		return infra.Inventory{}, p.ListErr
	}
	return infra.Inventory{Machines: p.Machines, Gaps: p.Gaps}, nil
}
