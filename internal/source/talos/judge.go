package talos

import (
	"fmt"
	"slices"

	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// traces is what the control planes' views hold of one Node's machine.
type traces struct {
	// listed is true if a view has a member that may be the machine.
	listed bool
	// listedByAnother is true if that view is not the machine's own. That a machine knows of itself does not prove that it can see.
	listedByAnother bool
	// answers is true if the machine's own Talos API answered.
	answers bool
	// ownMachine is true if a member has the Node's machine id.
	ownMachine bool
}

// indexedView is a view, with its members by name, address and machine id.
type indexedView struct {
	asked                   string
	self, others, answering index
}

// judge turns the control planes' views into an observation for each subject.
func judge(views []view, request existence.Request) []existence.Observation {
	owners := newOwners(request.Cluster)
	indexed := indexViews(views, owners)
	controlPlanes := controlPlaneIDs(views)
	miss := unsighted(views)
	lastMachine := listsNobodyElse(views) && isLastMachine(views, request.Cluster)

	observations := make([]existence.Observation, len(request.Subjects))
	for i, subject := range request.Subjects {
		node := subject.Node
		found := tracesOf(node, indexed)
		successor := owners.successorOf(node)
		switch {
		case successor != nil && found.ownMachine:
			observations[i] = existence.Observation{
				State:   existence.StateReassigned,
				Machine: existence.Seen{OtherNode: successor.Name},
				Detail:  "its machine id now belongs to the Node " + successor.Name,
			}
		case found.listed || found.answers:
			observations[i] = found.running(node)
			observations[i].Machine.ControlPlane = controlPlanes[node.MachineID]
		case lastMachine && subject.Known != nil && !node.IsReady():
			observations[i] = missing("the last control plane listed it while it was Ready, and now lists no member")
		default:
			observations[i] = miss
		}
	}
	return observations
}

func indexViews(views []view, owners owners) []indexedView {
	var indexed []indexedView
	for _, v := range views {
		if v.self == nil {
			continue
		}
		indexed = append(indexed, indexedView{
			asked:     v.asked.Name,
			self:      newIndex([]member{*v.self}, owners),
			others:    newIndex(v.others, owners),
			answering: newIndex(v.answering, owners),
		})
	}
	return indexed
}

// controlPlaneIDs says, by machine id, which members are control planes.
func controlPlaneIDs(views []view) map[string]bool {
	ids := map[string]bool{}
	for _, v := range views {
		if v.self == nil {
			continue
		}
		for _, m := range append([]member{*v.self}, v.others...) {
			ids[m.machineID] = m.controlPlane && m.machineID != ""
		}
	}
	return ids
}

func tracesOf(node *nodes.Node, views []indexedView) traces {
	var found traces
	for _, v := range views {
		if v.self.hasMachineOf(node) || v.others.hasMachineOf(node) {
			found.ownMachine = true
		}
		switch {
		case v.self.holds(node):
			found.listed = true
			found.answers = true
		case v.others.holds(node):
			found.listed = true
			found.listedByAnother = found.listedByAnother || v.asked != node.Name
		}
		if v.answering.holds(node) {
			found.ownMachine = true
			found.answers = true
		}
	}
	return found
}

func (t traces) running(node *nodes.Node) existence.Observation {
	detail := "it is a member of the Talos cluster"
	if !t.listed {
		detail = "its Talos API answers, although discovery does not list it"
	}
	return existence.Observation{
		State:        existence.StateRunning,
		Detail:       detail,
		Cached:       !t.answers,
		SelfReported: !t.listedByAnother,
		// A fresh install gets another machine id, whatever name and address it inherits.
		Machine: existence.Seen{TooNew: node.MachineID != "" && !t.ownMachine},
	}
}

func missing(detail string) existence.Observation {
	return existence.Observation{State: existence.StateMissing, By: existence.BySilence, Detail: detail}
}

// isLastMachine says whether one Talos Node alone is Ready, and has discovery turned on. An empty list is then to be expected.
func isLastMachine(views []view, cluster []*nodes.Node) bool {
	ready := slices.DeleteFunc(slices.Clone(cluster), func(node *nodes.Node) bool { return !node.Talos || !node.IsReady() })
	if len(ready) != 1 {
		return false
	}
	return slices.ContainsFunc(views, func(v view) bool {
		return v.asked.Name == ready[0].Name && v.err == nil && v.self.hostname+v.self.name != ""
	})
}

// isWhole is false after an error. Part of a list says nothing about who is missing.
func (v view) isWhole() bool { return v.err == nil }

// failedWhileReady is false for a control plane that is NotReady, which may well be gone.
func (v view) failedWhileReady() bool { return v.err != nil && v.asked.IsReady() }

// listsNobodyElse says whether the control planes have answered, and none knows of a member besides itself.
func listsNobodyElse(views []view) bool {
	if slices.ContainsFunc(views, view.failedWhileReady) || !slices.ContainsFunc(views, view.isWhole) {
		return false
	}
	return !slices.ContainsFunc(views, func(v view) bool { return v.isWhole() && len(v.others) > 0 })
}

// unsighted is the observation for a Node that is in no view.
func unsighted(views []view) existence.Observation {
	if len(views) == 0 {
		return existence.CannotTell("the cluster has no Talos control-plane Node to ask; label one node-role.kubernetes.io/control-plane, " +
			"or use a talosconfig with the control planes as its endpoints")
	}
	if i := slices.IndexFunc(views, view.failedWhileReady); i >= 0 {
		return existence.CannotTell(fmt.Sprintf("asking the control plane %s: %v", views[i].asked.Name, views[i].err))
	}
	if !slices.ContainsFunc(views, view.isWhole) {
		return existence.CannotTell(fmt.Sprintf("no control plane answers; asking %s: %v", views[0].asked.Name, views[0].err))
	}
	if listsNobodyElse(views) {
		return existence.CannotTell("no control plane knows of a member besides itself: " +
			"the discovery service is turned off or out of reach, or this is the last machine")
	}
	return missing("no control plane lists it as a member")
}
