package match_test

import (
	"net/netip"
	"testing"

	"nodecleanup.dev/node-cleanup/internal/nodes"
)

func TestSupersedingByID(t *testing.T) {
	old := node{Name: "old", ProviderID: "fake://1"}
	successor := func(change func(*node)) []node {
		n := node{Name: "new", ProviderID: "fake://1", Health: nodes.Ready, Created: after}
		change(&n)
		return []node{n}
	}
	plain := successor(func(*node) {})
	expectMatches(t, map[string]matchCase{
		"the same machine":          {node: old, others: plain, machines: named("w"), want: "Superseded Presumed new", says: "now backs the Node new"},
		"a machine made again":      {node: old, others: plain, machines: machines{{State: running, Created: after}}, want: "Superseded Absent new"},
		"a machine that is off":     {node: old, others: plain, machines: machines{{State: off}}, want: "MachineStopped off"},
		"a kubelet that still runs": {node: node{ProviderID: "fake://1", Health: nodes.Unhealthy}, others: plain, machines: named("w"), want: "MachineRunning"},

		"a successor that is not Ready": {node: old, others: successor(func(n *node) { n.Health = nodes.Unhealthy }), machines: named("w"), want: "MachineRunning new"},
		"a successor that came before":  {node: old, others: successor(func(n *node) { n.Created = before }), machines: named("w"), want: "MachineRunning"},
		"a successor with no id":        {node: old, others: successor(func(n *node) { n.ProviderID = "" }), machines: named("new"), matchBy: keys{byName}, want: "MachineRunning"},
		"a successor under an alias": {
			node: old, others: successor(func(n *node) { n.ProviderID = "fake://alias" }),
			machines: machines{{Aliases: []string{"fake://alias"}, State: running}}, want: "Superseded Presumed new",
		},
		"a successor of another UUID": {
			node: old, others: successor(func(n *node) { n.SystemUUID = otherUUID }),
			machines: machines{{UUID: uuid, State: running}}, traits: reusesIDs, want: "MachineRunning new",
		},
		"a successor behind a tunnel": {
			node: old, others: successor(func(n *node) { n.Addresses = []netip.Addr{netip.MustParseAddr("100.64.0.1")} }),
			machines: machines{{Addresses: ipOnly, State: running}}, want: "Superseded Presumed new",
		},
	})
}

func TestSupersedingByName(t *testing.T) {
	const superseded = "Superseded Presumed w-538b4427"
	old, name := node{Name: "w-0c98138b"}, keys{byName}
	successor := func(name string, addresses ...string) node {
		n := node{Name: name, Health: nodes.Ready, Created: after}
		for _, address := range addresses {
			n.Addresses = append(n.Addresses, netip.MustParseAddr(address))
		}
		return n
	}
	at := func(addresses ...string) []node { return []node{successor("w-538b4427", addresses...)} }
	machine := machines{{Names: w, Addresses: ipOnly, State: running}}
	expectMatches(t, map[string]matchCase{
		"at the machine's address":  {node: old, others: at("10.0.0.1"), machines: machine, matchBy: name, want: superseded},
		"in another address family": {node: old, others: at("2001:db8::1"), machines: machine, matchBy: name, want: superseded},
		"at another address":        {node: old, others: at("10.0.0.2"), machines: machine, matchBy: name, want: "MachineRunning w-538b4427"},
		"beside a tombstone":        {node: old, others: at(), machines: append(machines{{Names: w, State: terminated}}, machine...), matchBy: name, want: superseded},
		"in a list with a gap":      {node: old, others: at(), machines: machine, matchBy: name, gaps: nameGap, want: "MachineRunning"},

		"a successor with its own machine": {node: node{Name: "w.a"}, others: []node{successor("w.b")}, machines: append(named("w.a"), named("w.b")...), matchBy: name, want: "MachineRunning"},
		"a successor by address alone":     {node: old, others: []node{successor("x", "10.0.0.1")}, machines: machine, matchBy: keys{byName, byAddress}, want: "MachineRunning"},
		"a suspect by address alone":       {node: node{Name: "x", Addresses: ip}, others: at(), machines: machine, matchBy: keys{byName, byAddress}, want: "MachineRunning"},
		"a twin that is off does not make it absent": {
			node: old, matchBy: name, want: "MachineStopped",
			others:   []node{{Name: "a", ProviderID: "fake://1", Health: nodes.Ready, Created: after}},
			machines: machines{{Names: w, State: running}, {Names: w, State: off}},
		},
		"of two, the machine that may have run the Node counts": {
			node: old, matchBy: name, want: "Superseded Presumed b",
			others:   []node{{Name: "a", ProviderID: "fake://1", Health: nodes.Ready, Created: after}, {Name: "b", ProviderID: "fake://2", Health: nodes.Ready, Created: after}},
			machines: machines{{Names: w, State: running, Created: after}, {Names: w, State: running, Created: before}},
		},
	})
}
