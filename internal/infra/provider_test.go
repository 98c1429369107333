package infra_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"nodecleanup.dev/node-cleanup/internal/infra"
)

func idsOf(keys ...string) []infra.ID {
	var ids []infra.ID
	for _, key := range keys {
		ids = append(ids, infra.ID{Key: key})
	}
	return ids
}

func expectLookups(t *testing.T, lookups []infra.Lookup, want ...string) {
	t.Helper()
	got := slices.Repeat([]string{"miss"}, len(lookups))
	for i, lookup := range lookups {
		if lookup.Err != nil {
			got[i] = lookup.Err.Error()
		} else if lookup.Machine != nil {
			got[i] = lookup.Machine.ID
		}
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAddAddresses(t *testing.T) {
	for address, want := range map[string]string{
		"10.0.0.1":        "[10.0.0.1/32]",
		"::ffff:10.0.0.1": "[10.0.0.1/32]",
		"2001:db8::1":     "[2001:db8::1/128]",
		"2001:db8::1/64":  "[2001:db8::/64]",
		"":                "[]",
		"/64":             "[]",
		"w.example.com":   "[]",
	} {
		var machine infra.Machine
		if machine.AddAddresses(address); fmt.Sprint(machine.Addresses) != want {
			t.Errorf("%q: got %v, want %s", address, machine.Addresses, want)
		}
	}
}

func TestFailAllLeavesNoMiss(t *testing.T) {
	expectLookups(t, infra.FailAll(idsOf("a", "b"), errors.New("401")), "401", "401")
}

func TestPickFromFindsByIDAndAlias(t *testing.T) {
	machines := []infra.Machine{{ID: "a"}, {ID: "b", Aliases: []string{"legacy"}}}
	expectLookups(t, infra.PickFrom(machines, idsOf("legacy", "c", "a", "a")), "b", "miss", "a", "a")
}

func TestTheLiveliestCopySpeaksForAllAndAGapLeavesTheRestOpen(t *testing.T) {
	for _, gap := range []error{nil, errors.New("a host is down")} {
		machines := []infra.Machine{{ID: "copied", State: infra.StateRunning}, {ID: "copied", State: infra.StateOff}, {ID: "off", State: infra.StateOff}}
		got := infra.PickLiveliest(machines, []infra.ID{{Key: "copied"}, {Key: "off"}, {Key: "missing"}}, gap)
		if got[0].Machine.State != infra.StateRunning || (got[1].Machine.State == infra.StateOff) != (gap == nil) || got[2] != (infra.Lookup{Err: gap}) {
			t.Errorf("with the gap %v: got %+v", gap, got)
		}
	}
}

func TestAUUIDHasTwoByteOrders(t *testing.T) {
	want := []string{"00112233-4455-6677-8899-aabbccddeeff", "33221100-5544-7766-8899-aabbccddeeff"}
	if got := infra.ByteOrders("00112233-4455-6677-8899-AABBCCDDEEFF"); !slices.Equal(got, want) || infra.ByteOrders("vm-1") != nil {
		t.Errorf("got %v", got)
	}
}

func TestKeysAreNamedAsInAPolicy(t *testing.T) {
	for keys, want := range map[infra.Keys]string{
		0:          "",
		infra.ByID: "providerID",
		infra.ByName | infra.ByAddress | infra.ByUUID: "Name or Address or SystemUUID",
	} {
		if got := keys.String(); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
