package lifecycle

import (
	"slices"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/text"
)

// unlabelledControlPlane looks for other signs of the role, since a label is easily lost.
func (f *facts) unlabelledControlPlane() hold {
	const uncounted = "and without the role label the others cannot be counted, nor its etcd member removed"
	if slices.ContainsFunc(f.Status.Sources, func(v v1alpha1.SourceVerdict) bool { return v.ControlPlane }) {
		return because("Talos knew its machine as a control plane, " + uncounted)
	}
	if f.Workload == nil {
		return f.asExpected(v1alpha1.HoldControlPlane)
	}
	if len(f.Workload.ControlPlanePods) > 0 {
		return because("the Node is a control plane, as it has %s, "+uncounted, text.List(f.Workload.ControlPlanePods, 3))
	}
	return hold{}
}

func (f *facts) controlPlane() hold {
	if !f.Node.ControlPlane {
		return f.unlabelledControlPlane()
	}
	leaving := f.Deletions.controlPlaneLeaving(f.Node.UID)
	switch {
	case f.ClusterState.readyControlPlanes == 0:
		return because("no other control-plane Node is Ready; this lifts when one is").firmly()
	case leaving != "":
		return because("control-plane Nodes go one at a time, and %s is going", leaving).firmly().passing()
	case f.Policy.Spec.ControlPlane != v1alpha1.Delete:
		return because("it is a control-plane Node, and the policy has controlPlane: Keep")
	case f.presumed():
		return because("it is a control-plane Node, and its machine is only presumed gone")
	}
	return hold{}
}

func (f *facts) removesEtcdMember() bool {
	isTalosControlPlane := f.Node.ControlPlane && f.Node.Talos
	return f.Policy.Spec.EtcdMemberRemoval != nil && isTalosControlPlane && !f.failsOver()
}

func (f *facts) etcdMember() hold {
	if !f.removesEtcdMember() {
		return hold{}
	}
	switch {
	case f.Etcd == nil:
		return f.asRecorded(v1alpha1.HoldEtcdMember)
	case f.Etcd.Blocked != "":
		return hold{why: f.Etcd.Blocked}.firmly()
	case f.Etcd.ID != "" && !f.decisive().Outcome.IsDestroyed():
		// A machine that is only off, or that runs under a new name, still has its etcd data.
		return because("removing the etcd member %s needs approval, as the machine is not known to be destroyed", f.Etcd.ID)
	}
	return hold{}
}
