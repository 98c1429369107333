package existence_test

import (
	"testing"

	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

const firmwareUUID = "12345678-9abc-def0-1122-334455667788"

// remembering returns a memory in which the Node has that machine.
func remembering(node *nodes.Node, machine string) *existence.Memory {
	memory := &existence.Memory{}
	memory.Remember(node.UID, existence.Identity{Kind: "cloud", Machine: machine}.For(node))
	return memory
}

func TestWhenARememberedMachineCounts(t *testing.T) {
	type cluster = []*nodes.Node
	for what, test := range map[string]struct {
		uuid   string
		change func(*nodes.Node, *existence.Memory) cluster
		counts bool
	}{
		"no change":          {firmwareUUID, func(*nodes.Node, *existence.Memory) cluster { return nil }, true},
		"another UID":        {firmwareUUID, func(n *nodes.Node, _ *existence.Memory) cluster { n.UID = "new"; return nil }, false},
		"another providerID": {firmwareUUID, func(n *nodes.Node, _ *existence.Memory) cluster { n.ProviderID = "cloud://2"; return nil }, false},
		"another UUID":       {firmwareUUID, func(n *nodes.Node, _ *existence.Memory) cluster { n.SystemUUID = "other"; return nil }, false},
		"a reboot":           {firmwareUUID, func(n *nodes.Node, _ *existence.Memory) cluster { n.BootID = "2"; return nil }, true},
		"a reboot with no UUID of the firmware's": {"0123456789abcdef", func(n *nodes.Node, _ *existence.Memory) cluster { n.BootID = "2"; return nil }, false},
		"a reboot of a clone": {firmwareUUID, func(n *nodes.Node, _ *existence.Memory) cluster {
			n.BootID = "2"
			return cluster{{SystemUUID: firmwareUUID}}
		}, false},
		"forgetting it": {firmwareUUID, func(n *nodes.Node, m *existence.Memory) cluster { m.ForgetMachines(n.UID, nil); return nil }, false},
		"forgetting another": {firmwareUUID, func(n *nodes.Node, m *existence.Memory) cluster {
			m.ForgetMachines(n.UID, func(i existence.Identity) bool { return i.Kind == "other" })
			return nil
		}, true},
		"a second machine": {firmwareUUID, func(n *nodes.Node, m *existence.Memory) cluster {
			m.Remember(n.UID, existence.Identity{Kind: "other", Machine: "other://1"}.For(n))
			return nil
		}, false},
		"a BMC beside it": {firmwareUUID, func(n *nodes.Node, m *existence.Memory) cluster {
			m.Remember(n.UID, existence.Identity{Kind: "redfish", Machine: "https://bmc/1", PowerOnly: true}.For(n))
			return nil
		}, true},
		"a sighting that names no machine": {firmwareUUID, func(n *nodes.Node, m *existence.Memory) cluster {
			m.Remember(n.UID, existence.Identity{Kind: "talos"}.For(n))
			return nil
		}, true},
	} {
		node := &nodes.Node{UID: "uid", SystemUUID: test.uuid, BootID: "1"}
		memory := remembering(node, "cloud://1")
		recall := memory.Recall(append(test.change(node, memory), node))
		holders := recall.Holders((&existence.Identity{Machine: "cloud://1"}).Key())
		if got := recall.Machine(node); (got != nil) != test.counts || (len(holders) == 1) != test.counts {
			t.Errorf("after %s: got %+v, held by %d", what, got, len(holders))
		}
	}
}

func TestAForgottenMachineStillTellsWhichOneTheNodeHad(t *testing.T) {
	node := &nodes.Node{UID: "uid"}
	memory := remembering(node, "cloud://1")
	memory.ForgetMachines(node.UID, nil)
	for machine, want := range map[string]bool{"cloud://1": true, "cloud://2": false} {
		key := (&existence.Identity{Machine: machine}).Key()
		that, another := memory.Recall(nil).Had(node, key), memory.Recall(nil).HadAnother(node, key)
		if that != want || another == want {
			t.Errorf("%s: got %t, %t", machine, that, another)
		}
	}
	var none *existence.Recall
	that, another := none.Had(node, existence.MachineKey{}), none.HadAnother(node, existence.MachineKey{})
	if that || another || none.Machine(node) != nil || none.Holders(existence.MachineKey{}) != nil {
		t.Error("a nil Recall knows something")
	}
}

func TestRememberingTheSameMachineAgainIsNoChange(t *testing.T) {
	node := &nodes.Node{UID: "uid"}
	memory := remembering(node, "cloud://1")
	version, clone := memory.Version(), memory.Clone()
	if memory.Remember(node.UID, memory.Identities(node.UID)[0]); memory.Version() != version {
		t.Error("the version changed")
	}
	memory.Remember(node.UID, existence.Identity{Kind: "cloud", Machine: "cloud://2"})
	if now, then := memory.AllIdentities()[node.UID], clone.Identities(node.UID); len(now) != 1 || now[0].Machine != "cloud://2" || then[0].Machine != "cloud://1" {
		t.Errorf("got %+v, and in the clone %+v", now, then)
	}
}

func TestEachRoleRemembersAMachineOfItsOwn(t *testing.T) {
	node := &nodes.Node{UID: "uid", SystemUUID: firmwareUUID}
	vm, bmc := existence.Identity{Kind: "cloud", Machine: "cloud://1"}, existence.Identity{Kind: "redfish", Machine: "https://bmc/1", PowerOnly: true}
	memory := &existence.Memory{}
	memory.Remember(node.UID, bmc.For(node))
	recall := memory.Recall([]*nodes.Node{node})
	if recall.Machine(node).Key() != bmc.Key() || recall.Counterpart(node, &vm) != nil || recall.HadAnother(node, vm.Key()) {
		t.Errorf("with a BMC alone, got %+v", recall.Machine(node))
	}

	memory.Remember(node.UID, vm.For(node))
	recall = memory.Recall([]*nodes.Node{node})
	if recall.Machine(node).Key() != vm.Key() || recall.Counterpart(node, &bmc).Key() != bmc.Key() || len(recall.Holders(bmc.Key())) != 1 {
		t.Errorf("with both, got %+v", recall.Machine(node))
	}
}
