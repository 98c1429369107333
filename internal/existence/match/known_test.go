package match_test

import (
	"cmp"
	"errors"
	"net/netip"
	"strings"
	"testing"
	"time"

	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/infra"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

var longAgo = heartbeat.AddDate(0, -1, 0)

// identify looks the case's Node up as a Ready one.
func (c matchCase) identify(t *testing.T) existence.Identification {
	c.node.Health = nodes.Ready
	cloud, _, cluster := c.build(t)
	claim, _ := cloud.Claim(cluster[0])
	request := existence.Request{Cluster: cluster, Subjects: []existence.Subject{{Node: cluster[0], By: claim.By}}}
	return cloud.Identify(t.Context(), existence.IdentifyRequest{Request: request})[0]
}

func TestWhichMachineAReadyNodeIs(t *testing.T) {
	elsewhere := []netip.Prefix{netip.MustParsePrefix("10.9.9.9/32")}
	for what, test := range map[string]matchCase{
		"by its id":      {node: node{ProviderID: "fake://1"}, machines: named("x"), want: "fake://1"},
		"by its name":    {node: node{Name: "w"}, matchBy: keys{byName}, machines: append(named("x"), named("w")...), want: "fake://2"},
		"by its address": {node: node{Addresses: ip}, matchBy: keys{byAddress}, machines: machines{{Addresses: ipOnly, State: running, Created: before}}, want: "fake://1"},
		"a clone, by its name": {
			node: node{Name: "w", SystemUUID: uuid}, others: []node{{SystemUUID: uuid}}, matchBy: keys{byUUID},
			machines: machines{{UUID: uuid, State: running}, {UUID: uuid, Names: w, State: running}}, want: "fake://2",
		},

		"two namesakes":     {node: node{Name: "w"}, matchBy: keys{byName}, machines: append(named("w"), named("w")...), says: "2 machines match it: fake://1"},
		"a list with a gap": {node: node{Name: "w"}, matchBy: keys{byName}, machines: named("w"), gaps: nameGap, says: "a zone is down"},
		"one that is off":   {node: node{Name: "w"}, matchBy: keys{byName}, machines: machines{{Names: w, State: off}}, says: "although the Node is Ready"},
		"another UUID": {
			node: node{Name: "w", SystemUUID: uuid}, matchBy: keys{byName}, machines: machines{{Names: w, UUID: otherUUID, State: running}}, says: "has another UUID",
		},
		"an unreadable UUID, where ids are reused": {
			node: node{Name: "w"}, matchBy: keys{byName}, traits: reusesIDs, machines: machines{{Names: w, UUIDErr: errors.New("locked"), State: running}}, says: "locked",
		},
		"a namesake at other addresses": {
			node: node{Name: "w", Addresses: ip}, matchBy: keys{byName}, machines: machines{{Names: w, Addresses: elsewhere, State: running}}, says: "none of its addresses",
		},
		"a newer machine at its address": {
			node: node{Addresses: ip}, matchBy: keys{byAddress}, machines: machines{{Addresses: ipOnly, State: running, Created: after}}, says: "created after the Node became Ready",
		},
	} {
		got := test.identify(t)
		if machine := cmp.Or(got.Identity, &existence.Identity{}).Machine; machine != test.want || !strings.Contains(got.Objection, test.says) {
			t.Errorf("%s: got %q (%s), want %q (%s)", what, machine, got.Objection, test.want, test.says)
		}
	}
}

func TestAMachineThatMayBeHiddenIsNotItsOwnWitness(t *testing.T) {
	for hidden, want := range map[bool]existence.OwnWitness{true: "", false: existence.SameCredential} {
		test := matchCase{node: node{ProviderID: "fake://1"}, machines: machines{{State: running, MayBeHidden: hidden}}}
		if got := test.identify(t).Identity.Witness; got != want {
			t.Errorf("hidden: %t: got %q", hidden, got)
		}
	}
}

func TestWhatBecameOfARememberedMachine(t *testing.T) {
	own := infra.Machine{ID: "fake://1", Names: w, Addresses: ipOnly, UUID: uuid, Created: longAgo, State: running}
	with := func(change func(*infra.Machine)) infra.Machine {
		machine := own
		change(&machine)
		return machine
	}
	namesake := func(created time.Time) infra.Machine {
		return infra.Machine{ID: "fake://2", Names: w, Created: created, State: running}
	}
	isOff := with(func(m *infra.Machine) { m.State = off })
	for what, test := range map[string]struct {
		now machines
		// heir is a machine that is remembered for another, Ready Node.
		heir     *infra.Machine
		traits   func(*infra.Traits)
		err      error
		conceals bool
		want     string
	}{
		"it runs":                      {now: machines{own}, want: "MachineRunning"},
		"it runs under another name":   {now: machines{with(func(m *infra.Machine) { m.Names, m.Addresses = nil, nil })}, want: "MachineRunning"},
		"it is off":                    {now: machines{isOff}, want: "MachineStopped off"},
		"it is off, beside a namesake": {now: machines{isOff, namesake(longAgo)}, want: "MachineStopped"},
		"it is marked destroyed":       {now: machines{with(func(m *infra.Machine) { m.State = terminated })}, want: "MachineTerminated Terminated"},
		"it is not found":              {want: "MachineAbsent Absent"},
		"the cloud is down":            {err: errors.New("503"), want: "SourceUnknown"},
		"it may be hidden":             {conceals: true, want: "SourceUnknown"},

		"a newcomer has its name":                {now: machines{namesake(after)}, want: "MachineAbsent Absent"},
		"one that may have run the Node has":     {now: machines{namesake(heartbeat.Add(-10 * time.Minute))}, want: "MachineRunning"},
		"an older machine has":                   {now: machines{namesake(longAgo)}, want: "MachineRunning"},
		"one of unknown age has":                 {now: machines{namesake(time.Time{})}, want: "MachineRunning"},
		"an older one of another Ready Node has": {now: machines{namesake(longAgo)}, heir: new(namesake(longAgo)), want: "MachineAbsent Absent"},

		"a newcomer has its id":                 {now: machines{with(func(m *infra.Machine) { m.Created = after })}, want: "MachineAbsent Absent"},
		"one that may have run the Node has it": {now: machines{with(func(m *infra.Machine) { m.Created = before.Add(time.Minute) })}, want: "MachineRunning"},
		"one of another UUID has it":            {now: machines{with(func(m *infra.Machine) { m.UUID = otherUUID })}, traits: reusesIDs, want: "MachineAbsent Absent"},
		"it is now another Ready Node's":        {now: machines{own}, heir: &own, want: "Superseded Presumed heir"},
	} {
		alive := matchCase{node: node{Name: "w", Addresses: ip}, matchBy: keys{byName, byAddress}, machines: machines{own}, traits: test.traits}
		known := alive.identify(t).Identity
		known.At = before.Unix()

		dead := alive
		dead.others, dead.err = []node{{Name: "heir", UID: "heir", Health: nodes.Ready}}, test.err
		dead.conceals = test.conceals
		cloud, provider, cluster := dead.build(t)
		provider.Machines = test.now
		memory := &existence.Memory{}
		if memory.Remember("suspect", known.For(cluster[0])); test.heir != nil {
			heirs := matchCase{node: node{ProviderID: "fake://1"}, machines: machines{*test.heir}}.identify(t).Identity
			heirs.Machine = test.heir.ID
			memory.Remember("heir", heirs.For(cluster[1]))
		}
		subject := existence.Subject{Node: cluster[0], By: infra.ByName | infra.ByAddress, Known: known}
		found := observe(t, cloud, existence.Request{Cluster: cluster, Recall: memory.Recall(cluster), Subjects: []existence.Subject{subject}})[0]
		if got := summary(found); got != test.want {
			t.Errorf("%s: got %s (%s), want %s", what, got, found.Message, test.want)
		}
	}
}
