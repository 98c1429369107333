package talos

import (
	"fmt"
	"slices"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// judge turns the control planes' views into a finding for each subject.
func judge(views []view, query existence.Query) []existence.Finding {
	miss, lonely := unsighted(views)
	findings := slices.Repeat([]existence.Finding{miss}, len(query.Subjects))
	owners, ownMachine, answers := newOwners(query.Cluster), make([]bool, len(query.Subjects)), make([]bool, len(query.Subjects))
	controlPlanes := map[string]bool{}
	for _, v := range views {
		if v.self == nil {
			continue
		}
		self, others, answering := newIndex([]member{*v.self}, owners), newIndex(v.others, owners), newIndex(v.answering, owners)
		for _, m := range append([]member{*v.self}, v.others...) {
			controlPlanes[m.machineID] = m.controlPlane && m.machineID != ""
		}
		for i, subject := range query.Subjects {
			node := subject.Node
			ownMachine[i] = ownMachine[i] || self.hasMachineOf(node) || others.hasMachineOf(node)
			answered, listed := self.holds(node), others.holds(node)
			if answers[i] = answers[i] || answered; !findings[i].Sighted && (answered || listed) {
				findings[i] = existence.Running("it is a member of the Talos cluster")
				// That a machine knows of itself does not prove that it can see.
				findings[i].Sighted = !answered && v.asked.Name != node.Name
			}
			if answering.holds(node) {
				if ownMachine[i], answers[i] = true, true; !findings[i].Exists() {
					findings[i] = existence.Running("its Talos API answers, although discovery does not list it")
					findings[i].Sighted = false
				}
			}
		}
	}
	lonely = lonely && isLastMachine(views, query.Cluster)
	for i, subject := range query.Subjects {
		finding, node := &findings[i], subject.Node
		switch successor := owners.successorOf(node); {
		case successor != nil && ownMachine[i]:
			*finding = existence.Gone(v1alpha1.EvidencePresumed, "its machine id now belongs to the Node "+successor.Name)
			finding.Reason, finding.OtherNode = v1alpha1.ReasonSuperseded, successor.Name
		case finding.Exists():
			// A fresh install gets another machine id, whatever name and address it inherits.
			finding.Replacement, finding.Identity = node.MachineID != "" && !ownMachine[i], &existence.Identity{ControlPlane: controlPlanes[node.MachineID]}
			finding.Lingers = !answers[i]
		case lonely && subject.Known != nil && !node.IsReady():
			*finding = existence.Gone(v1alpha1.EvidencePresumed, "the last control plane listed it while it was Ready, and now lists no member")
		}
	}
	return findings
}

// isLastMachine says whether one Talos Node alone is Ready, and has discovery turned on. An empty list is then to be expected.
func isLastMachine(views []view, cluster []*nodes.Node) bool {
	ready := slices.DeleteFunc(slices.Clone(cluster), func(node *nodes.Node) bool { return !node.Talos || !node.IsReady() })
	return len(ready) == 1 && slices.ContainsFunc(views, func(v view) bool {
		return v.asked.Name == ready[0].Name && v.err == nil && v.self.hostname+v.self.name != ""
	})
}

// unsighted is the finding for a Node that is in no view. lonely is true if the views are whole, and list no other member.
func unsighted(views []view) (_ existence.Finding, lonely bool) {
	if len(views) == 0 {
		return existence.Unknown("the cluster has no Talos control-plane Node to ask; label one node-role.kubernetes.io/control-plane, or use a talosconfig with the control planes as its endpoints"), false
	}
	answered, seesOthers := false, false
	for _, v := range views {
		if v.err != nil && v.asked.IsReady() {
			return existence.Unknown(fmt.Sprintf("asking the control plane %s: %v", v.asked.Name, v.err)), false
		}
		// Part of a list says nothing about who is missing.
		if v.err == nil {
			answered, seesOthers = true, seesOthers || len(v.others) > 0
		}
	}
	switch {
	case !answered:
		return existence.Unknown(fmt.Sprintf("no control plane answers; asking %s: %v", views[0].asked.Name, views[0].err)), false
	case !seesOthers:
		return existence.Unknown("no control plane knows of a member besides itself: the discovery service is turned off or out of reach, or this is the last machine"), true
	}
	return existence.Gone(v1alpha1.EvidencePresumed, "no control plane lists it as a member"), false
}
