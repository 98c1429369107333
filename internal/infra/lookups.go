package infra

import "slices"

// FailAll gives the same error for every id.
func FailAll(ids []ID, err error) []Lookup {
	lookups := make([]Lookup, len(ids))
	for i := range lookups {
		lookups[i].Err = err
	}
	return lookups
}

// PickFrom answers each id from a list that is known to be complete.
func PickFrom(machines []Machine, ids []ID) []Lookup {
	byID := make(map[string]*Machine, len(machines))
	for i := range machines {
		byID[machines[i].ID] = &machines[i]
		for _, alias := range machines[i].Aliases {
			byID[alias] = &machines[i]
		}
	}
	lookups := make([]Lookup, len(ids))
	for i, id := range ids {
		lookups[i].Machine = byID[id.Key]
	}
	return lookups
}

// PickLiveliest answers each id from a list in which copies of a machine share it. gap, if set, is why the list may lack a copy.
func PickLiveliest(machines []Machine, ids []ID, gap error) []Lookup {
	// The last copy is the one that is picked.
	liveliness := []State{StateOff, StateHalted, StateOther, StateRunning}
	slices.SortStableFunc(machines, func(a, b Machine) int { return slices.Index(liveliness, a.State) - slices.Index(liveliness, b.State) })
	lookups := PickFrom(machines, ids)
	for i, lookup := range lookups {
		switch {
		case lookup.Machine == nil:
			lookups[i].Err = gap
		case lookup.Machine.State == StateOff && gap != nil:
			lookup.Machine.State = StateHalted
		}
	}
	return lookups
}
