package match_test

import (
	"cmp"
	"errors"
	"net/netip"
	"testing"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/infra"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

var otherAddress = []netip.Prefix{netip.MustParsePrefix("10.9.9.9/32")}

func TestTwoDifferentFullNamesNeverMatch(t *testing.T) {
	const kept, presumed = "MachineRunning", "MachinePresumedGone Presumed"
	pair := func(nodeName, label, machineName, want string) matchCase {
		labels := nodes.NewLabels(map[string]string{"kubernetes.io/hostname": label})
		return matchCase{node: node{Name: nodeName, Labels: labels}, machines: named(machineName), matchBy: keys{byName}, want: want}
	}
	expectMatches(t, map[string]matchCase{
		"the same domain":                     pair("w.a.test", "", "w.a.test", kept),
		"a machine with no domain":            pair("w.a.test", "", "w", kept),
		"a Node with no domain":               pair("w", "", "w.a.test", kept),
		"another domain":                      pair("w.a.test", "", "w.b.test", presumed),
		"a short label adds nothing":          pair("w.a.test", "w", "w.b.test", presumed),
		"a label with the machine's domain":   pair("w.a.test", "w.b.test", "w.b.test", kept),
		"a label of another name":             pair("n.a.test", "w", "w.b.test", kept),
		"a node id after the domain":          pair("w.a.test-0c98138b", "", "w.a.test", kept),
		"a node id after another domain":      pair("w.a.test-0c98138b", "", "w.b.test", presumed),
		"a node id before the domain":         pair("w-0c98138b.a.test", "", "w.a.test", kept),
		"a node id before another domain":     pair("w-0c98138b.a.test", "", "w.b.test", presumed),
		"a label does not narrow a Node name": pair("w", "w.a.test", "w.b.test", kept),
	})
}

func TestAMachineInAnotherDomainDoesNotHaveTheNodesOwnName(t *testing.T) {
	for name, want := range map[string]bool{"w": true, "w.a.test": true, "w.b.test": false} {
		test := matchCase{node: node{Name: "w.a.test", ProviderID: "fake://1"}, machines: named(name)}
		if got := test.identify(t).ByOwnName; got != want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}

func TestAWeakerMatchIsDroppedOnlyIfAKeySpeaksAgainstIt(t *testing.T) {
	const isOff, kept = "MachineStopped off", "MachineRunning"
	suspect := node{Name: "w", Addresses: ip, SystemUUID: uuid}
	own := infra.Machine{Names: w, Addresses: ipOnly, UUID: uuid, State: off}
	beside := func(weaker infra.Machine, want string, matchBy ...v1alpha1.MatchKey) matchCase {
		weaker.State = running
		return matchCase{node: suspect, machines: machines{own, weaker}, matchBy: matchBy, want: want}
	}
	ipv6 := []netip.Prefix{netip.MustParsePrefix("2001:db8::/64")}
	tombstone := beside(infra.Machine{Names: w, Addresses: otherAddress}, kept, byName, byAddress)
	tombstone.machines[0].State = terminated
	expectMatches(t, map[string]matchCase{
		"a namesake at another address":        beside(infra.Machine{Names: w, Addresses: otherAddress}, isOff, byName, byAddress),
		"a namesake of another UUID":           beside(infra.Machine{Names: w, UUID: otherUUID}, isOff, byName, byUUID),
		"a namesake with no known address":     beside(infra.Machine{Names: w}, kept, byName, byAddress),
		"one with only an IPv6 address":        beside(infra.Machine{Names: w, Addresses: ipv6}, kept, byName, byAddress),
		"one with no known UUID":               beside(infra.Machine{Names: w}, kept, byName, byUUID),
		"a renamed one at the Node's address":  beside(infra.Machine{Names: []string{"x"}, Addresses: ipOnly}, kept, byName, byAddress),
		"a moved one of the Node's UUID":       beside(infra.Machine{UUID: uuid, Addresses: otherAddress}, kept, byName, byAddress, byUUID),
		"addresses that the policy leaves out": beside(infra.Machine{Names: w, Addresses: otherAddress}, kept, byName),
		"a destroyed machine outranks nothing": tombstone,
	})
}

func TestAReadyNodeIsTheMachineThatMatchesByMoreKeys(t *testing.T) {
	both := infra.Machine{Names: w, Addresses: ipOnly, State: running}
	nameAlone := infra.Machine{Names: w, State: running}
	addressAlone := infra.Machine{Addresses: ipOnly, State: running}
	stopped := infra.Machine{Names: w, Addresses: ipOnly, State: off}
	for what, test := range map[string]matchCase{
		"both keys over either":       {machines: machines{nameAlone, both, addressAlone}, want: "fake://2"},
		"one key each":                {machines: machines{nameAlone, addressAlone}},
		"both keys twice":             {machines: machines{both, both}},
		"the better match is stopped": {machines: machines{stopped, nameAlone}},
	} {
		test.node = node{Name: "w", Addresses: ip}
		test.matchBy = keys{byName, byAddress}
		if got := cmp.Or(test.identify(t).Identity, &existence.Identity{}).Machine; got != test.want {
			t.Errorf("%s: got %q, want %q", what, got, test.want)
		}
	}
}

func TestAGapIsPassedOverOnlyForAMachineOfTheNodesUUIDThatWasReadByItsID(t *testing.T) {
	const absent, unknown = "MachineAbsent Absent", "SourceUnknown"
	for what, test := range map[string]struct {
		machineUUID, id string
		listErr         error
		want            string
	}{
		"it was":                      {machineUUID: swappedUUID, id: "fake://1", want: absent},
		"it was known by name alone":  {id: "fake://1", want: unknown},
		"only the list knows its id":  {machineUUID: uuid, id: "other://1", want: unknown},
		"the list has failed in full": {machineUUID: uuid, id: "fake://1", listErr: errors.New("503"), want: unknown},
	} {
		alive := matchCase{node: node{Name: "w", SystemUUID: uuid}, matchBy: keys{byName}, machines: machines{{Names: w, UUID: test.machineUUID, State: running}}}
		known := alive.identify(t).Identity.For(&alive.node)
		known.Machine = test.id

		cloud, provider, cluster := alive.build(t)
		provider.Machines = nil
		provider.Gaps = nameGap
		provider.ListErr = test.listErr
		subject := existence.Subject{Node: cluster[0], By: infra.ByName, Known: &known}
		found := observe(t, cloud, existence.Request{Cluster: cluster, Subjects: []existence.Subject{subject}})[0]
		if got := summary(found); got != test.want {
			t.Errorf("%s: got %s (%s), want %s", what, got, found.Message, test.want)
		}
	}
}
