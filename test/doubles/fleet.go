// Package doubles holds what all provider doubles share: the machines, and the faults.
// Each subpackage speaks one provider's protocol on top of a Fleet.
package doubles

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"
)

// State is a machine's state, which each double puts in its provider's words.
type State int

// The states.
const (
	Running State = iota
	Off
	// Halted is paused, suspended or stopping.
	Halted
	// Strange is a state that the provider has never documented.
	Strange
	// Terminated is destroyed and still listed. A provider that lists no such thing treats it as absent.
	Terminated
)

// Machine is one machine of a Fleet.
type Machine struct {
	// Number is unique in the Fleet. A double derives its provider's id from it.
	Number  int
	Name    string
	IP      string
	UUID    string
	Created time.Time
	State   State
	// Place is a zone, host or cell, for a double that has those. Empty is its usual one.
	Place string
}

// NewMachine returns a running machine, created long ago, with values that follow from its number.
func NewMachine(number int) Machine {
	return Machine{
		Number:  number,
		Name:    fmt.Sprintf("vm-%d", number),
		IP:      fmt.Sprintf("10.%d.%d.%d", number>>16&255, number>>8&255, number&255),
		UUID:    fmt.Sprintf("5f1c09aa-b2e4-4710-87c3-%012x", number),
		Created: time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC),
	}
}

// Fleet is the state behind a double. The zero value is empty and has no fault.
type Fleet struct {
	mu       sync.Mutex
	machines map[int]Machine
	sorted   []Machine
	fault    Fault
	latency  time.Duration
	calls    int
	// routes is nil until WatchRoutes.
	routes       map[string]bool
	refusedRoute string
}

// Put adds or replaces machines.
func (f *Fleet) Put(machines ...Machine) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.machines == nil {
		f.machines = map[int]Machine{}
	}
	for _, machine := range machines {
		f.machines[machine.Number] = machine
	}
	f.sorted = nil
}

// SetState changes a machine's state.
func (f *Fleet) SetState(number int, state State) {
	f.mu.Lock()
	machine, ok := f.machines[number]
	f.mu.Unlock()
	if ok {
		machine.State = state
		f.Put(machine)
	}
}

// Remove destroys machines without a trace.
func (f *Fleet) Remove(numbers ...int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, number := range numbers {
		delete(f.machines, number)
	}
	f.sorted = nil
}

// Get returns a machine, as the API sees it.
func (f *Fleet) Get(number int) (Machine, bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	machine, ok := f.machines[number]
	return machine, ok && f.fault != WrongScope
}

// All returns the machines in order of number, as the API sees them. Do not change the slice.
func (f *Fleet) All() []Machine {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.fault == WrongScope {
		return nil
	}
	if f.sorted == nil {
		f.sorted = slices.SortedFunc(maps.Values(f.machines), func(a, b Machine) int { return cmp.Compare(a.Number, b.Number) })
	}
	return f.sorted
}
