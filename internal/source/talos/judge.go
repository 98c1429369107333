package talos

import (
	"fmt"
	"slices"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/existence"
)

// judge turns the control planes' views into a finding for each subject.
func judge(views []view, query existence.Query) []existence.Finding {
	findings := slices.Repeat([]existence.Finding{unsighted(views)}, len(query.Subjects))
	owners := newOwners(query.Cluster)
	for _, v := range views {
		if v.self == nil {
			continue
		}
		self, others := newIndex([]member{*v.self}, owners), newIndex(v.others, owners)
		for i, subject := range query.Subjects {
			if findings[i].Sighted {
				continue
			}
			node := subject.Node
			answered, listed := self.holds(node), others.holds(node)
			if answered || listed {
				findings[i] = existence.Running("it is a member of the Talos cluster")
				// That a machine knows of itself does not prove that it can see.
				findings[i].Sighted = !answered && v.asked.Name != node.Name
			}
		}
	}
	return findings
}

// unsighted is the finding for a Node that is in no view.
func unsighted(views []view) existence.Finding {
	if len(views) == 0 {
		return existence.Unknown("the cluster has no Talos control-plane Node to ask")
	}
	answered, seesOthers := false, false
	for _, v := range views {
		if v.err != nil && v.asked.IsReady() {
			return existence.Unknown(fmt.Sprintf("asking the control plane %s: %v", v.asked.Name, v.err))
		}
		// Part of a list says nothing about who is missing.
		if v.err == nil {
			answered, seesOthers = true, seesOthers || len(v.others) > 0
		}
	}
	switch {
	case !answered:
		return existence.Unknown(fmt.Sprintf("no control plane answers; asking %s: %v", views[0].asked.Name, views[0].err))
	case !seesOthers:
		return existence.Unknown("no control plane knows of a member besides itself: the discovery service is turned off or out of reach, or this is the last machine")
	}
	return existence.Gone(v1alpha1.EvidencePresumed, "no control plane lists it as a member")
}
