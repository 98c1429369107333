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

// byLiveliness orders the states from the least alive to the most.
var byLiveliness = []State{StateOff, StateHalted, StateOther, StateRunning}

// PickLiveliest answers each id from a list in which the copies of a machine share one id.
// gap, if set, is why the list may lack a copy.
func PickLiveliest(machines []Machine, ids []ID, gap error) []Lookup {
	// PickFrom takes the last copy, so the liveliest one is sorted to the end.
	slices.SortStableFunc(machines, func(a, b Machine) int {
		return slices.Index(byLiveliness, a.State) - slices.Index(byLiveliness, b.State)
	})
	lookups := PickFrom(machines, ids)
	if gap == nil {
		return lookups
	}
	for i, lookup := range lookups {
		switch {
		case lookup.Machine == nil:
			lookups[i].Err = gap
		case lookup.Machine.State == StateOff:
			// A copy that the list lacks may be running, so the machine is not known to be off.
			lookup.Machine.State = StateHalted
		}
	}
	return lookups
}
