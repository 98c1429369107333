package existence_test

import (
	"testing"
	"time"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/existence"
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

		"a cloud that lists only addresses": {node: suspect, machines: namesake(before), traits: func(traits *existence.Traits) { traits.Keys = existence.ByAddress }, want: left},
	} {
		cloud, provider, cluster := test.build(t)
		provider.Hidden = []string{suspect.ProviderID}
		panel := existence.NewPanel("fake", "1", []existence.Member{{Source: cloud}}, &existence.Memory{}, nil, func() time.Time { return after })
		roster := existence.Roster{Cluster: cluster, Own: func(*node) bool { return true }}
		got := panel.Round(t.Context(), roster, []existence.Question{{Node: cluster[0]}})[0].Sources[0]
		if (got.Reason == v1alpha1.ReasonStaleProviderID) != (test.want == taken) {
			t.Errorf("%s: got %s, want %s", what, got.Reason, test.want)
		}
	}
}
