// Package providerdouble is an existence.Provider in memory, for tests of matching and trust.
package providerdouble

import (
	"context"
	"errors"
	"slices"
	"strings"

	"nodecleanup.dev/node-cleanup/internal/existence"
)

// Provider owns the ids fake://<name> and fake://<scope>/<name>. A test sets its fields between calls.
type Provider struct {
	Machines []existence.Machine
	// NamesScope is passed on in each parsed id.
	NamesScope bool

	// GetErrs fails the lookups in a scope. Get misses the ids in Hidden, which List still shows.
	GetErrs map[string]error
	Hidden  []string
	ListErr error
	Gaps    map[existence.Keys]error

	// Gets and Lists hold what each call asked for.
	Gets  []Get
	Lists []existence.Keys
}

// Get is one call of Provider.Get.
type Get struct {
	IDs    []string
	Direct bool
}

// Traits describes a cloud that knows every key, and whose ids are never reused.
func Traits() existence.Traits {
	return existence.Traits{Kind: "fake", TalosPlatform: "fake", Keys: existence.ByName | existence.ByAddress | existence.ByUUID}
}

// Parse implements existence.Provider.
func (p *Provider) Parse(providerID string) (existence.ID, error) {
	rest, mine := strings.CutPrefix(providerID, "fake://")
	switch {
	case !mine:
		return existence.ID{}, existence.ErrNotMine
	case rest == "":
		return existence.ID{}, errors.New("it names no machine")
	}
	id := existence.ID{Key: providerID, NamesScope: p.NamesScope}
	if scope, _, scoped := strings.Cut(rest, "/"); scoped {
		id.Scope = scope
	}
	return id, nil
}

// Get implements existence.Provider.
func (p *Provider) Get(_ context.Context, ids []existence.ID, direct bool) []existence.Lookup {
	call, lookups := Get{Direct: direct}, existence.PickFrom(p.Machines, ids)
	for i, id := range ids {
		call.IDs = append(call.IDs, id.Key)
		if err := p.GetErrs[id.Scope]; err != nil || slices.Contains(p.Hidden, id.Key) {
			lookups[i] = existence.Lookup{Err: err}
		}
	}
	p.Gets = append(p.Gets, call)
	return lookups
}

// List implements existence.Provider.
func (p *Provider) List(_ context.Context, keys existence.Keys) (existence.Inventory, error) {
	p.Lists = append(p.Lists, keys)
	if p.ListErr != nil {
		return existence.Inventory{}, p.ListErr
	}
	return existence.Inventory{Machines: p.Machines, Gaps: p.Gaps}, nil
}
