package match_test

import (
	"errors"
	"testing"
	"time"

	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/infra"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

func TestWhichMachineTookTheNodeOver(t *testing.T) {
	const taken, left = "taken over", "not taken over"
	joined := before.Add(-time.Hour)
	suspect := node{Name: "w", ProviderID: "fake://old", SystemUUID: uuid, Created: joined}
	reporting := suspect
	reporting.Health = nodes.Unhealthy
	namesake := func(created time.Time) machines { return machines{{Names: w, Created: created, State: running}} }

	for what, test := range map[string]matchCase{
		"no machine": {node: suspect, want: left},

		"a namesake that came while the Node lived": {node: suspect, machines: namesake(before), want: taken},
		"one that is older than the Node":           {node: suspect, machines: namesake(joined.Add(-time.Hour)), want: left},
		"one of unknown age":                        {node: suspect, machines: namesake(time.Time{}), want: left},
		"one that came after the last renewal":      {node: suspect, machines: namesake(heartbeat.Add(-nodes.DefaultLeaseDuration)), want: left},
		"one that came while the kubelet reports":   {node: reporting, machines: namesake(after), want: taken},
		"one that has a Node of its own":            {node: suspect, others: []node{{ProviderID: "fake://1"}}, machines: namesake(before), want: left},
		"one that is destroyed":                     {node: suspect, machines: machines{{Names: w, Created: before, State: terminated}}, want: left},
		"one of another UUID":                       {node: suspect, machines: machines{{Names: w, Created: before, UUID: otherUUID}}, traits: reusesIDs, want: left},
		"one in a list with a gap":                  {node: suspect, machines: namesake(before), gaps: nameGap, want: taken},

		"a machine of the Node's UUID":  {node: suspect, machines: machines{{UUID: uuid}}, want: taken},
		"one that came too late":        {node: suspect, machines: machines{{UUID: uuid, Created: after}}, want: left},
		"a UUID that two Nodes share":   {node: suspect, others: []node{{SystemUUID: uuid}}, machines: machines{{UUID: uuid}}, want: left},
		"the machine that the id names": {node: suspect, machines: machines{{UUID: uuid, Aliases: []string{suspect.ProviderID}}}, want: left},

		"a cloud that lists only addresses": {node: suspect, machines: namesake(before), traits: func(traits *infra.Traits) { traits.Keys = infra.ByAddress }, want: left},
	} {
		cloud, _, cluster := test.build(t)
		if got := cloud.Takeovers(t.Context(), existence.Request{Cluster: cluster, Subjects: []existence.Subject{{Node: cluster[0]}}})[0]; got.Found != (test.want == taken) {
			t.Errorf("%s: got %+v, want %s", what, got, test.want)
		}
	}
}

func TestWhichListsSayNothingOfATakeover(t *testing.T) {
	failure := errors.New("503")
	for what, test := range map[string]struct {
		id string
		matchCase
		want existence.Takeover
	}{
		"a whole list":                     {"fake://old", matchCase{}, existence.Takeover{}},
		"a list that fails":                {"fake://old", matchCase{err: failure}, existence.Takeover{Err: failure}},
		"a source with nothing to list":    {"fake://old", matchCase{err: infra.CannotList("set regions")}, existence.Takeover{}},
		"a gap, and nothing listed":        {"fake://old", matchCase{gaps: nameGap}, existence.Takeover{Partial: true, Err: nameGap[infra.ByName]}},
		"a gap, and machines in the scope": {"fake://old", matchCase{gaps: nameGap, machines: named("x")}, existence.Takeover{Partial: true}},
		"a gap, and none in the scope":     {"fake://b/old", matchCase{gaps: nameGap, machines: named("x")}, existence.Takeover{Partial: true, Err: nameGap[infra.ByName]}},
	} {
		test.node = node{Name: "w", ProviderID: test.id}
		cloud, _, cluster := test.build(t)
		if got := cloud.Takeovers(t.Context(), existence.Request{Cluster: cluster, Subjects: []existence.Subject{{Node: cluster[0]}}})[0]; got != test.want {
			t.Errorf("%s: got %+v, want %+v", what, got, test.want)
		}
	}
}

func TestAListShowsAMachineThatRunsOnUnderANewerNode(t *testing.T) {
	for _, boot := range []string{"the same boot", "another boot"} {
		test := matchCase{
			node:     node{Name: "w", ProviderID: "fake://1", BootID: "the same boot"},
			others:   []node{{Name: "heir", UID: "heir", ProviderID: "fake://1", BootID: boot, Health: nodes.Ready, Created: after}},
			machines: machines{{Created: before, State: running}},
		}
		cloud, _, cluster := test.build(t)
		subject := existence.Subject{Node: cluster[0], Known: &existence.Identity{Machine: "fake://1", Created: before.Unix()}}
		request := existence.Request{Cluster: cluster, Subjects: []existence.Subject{subject}, Recall: new(existence.Memory).Recall(cluster)}
		if got := cloud.Takeovers(t.Context(), request)[0]; got != (existence.Takeover{Reassigned: true}) {
			t.Errorf("%s: got %+v", boot, got)
		}
	}
}
