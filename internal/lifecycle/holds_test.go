package lifecycle_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
)

func managed(f *fixture)          { f.node.Labels["karpenter.sh/nodepool"] = "default" }
func deleteManaged(f *fixture)    { f.policy.Spec.ManagedNodes = v1alpha1.Delete }
func localVolume(f *fixture)      { f.workload.LocalVolumes = []string{"PersistentVolume local"} }
func statefulPod(f *fixture)      { f.workload.Stateful = []string{"the pod db/db-0"} }
func mayNotDelete(f *fixture)     { f.missingRights = []string{"delete nodes"} }
func lastControlPlane(f *fixture) { makeControlPlane(f.node) }

func edgeNode(f *fixture)   { f.node.Labels["node-role.kubernetes.io/edge"] = "" }
func omniOptOut(f *fixture) { f.node.Annotations["omni.sidero.dev/node-audit-skip"] = "" }

func optOutUntil(value string) change { return annotate(v1alpha1.AnnotationOptOutUntil, value) }

// otherControlPlane gives another control-plane Node that record, or none.
func otherControlPlane(status *v1alpha1.NodeCleanupStatus) change {
	return func(f *fixture) {
		node := newNode("plane-2", corev1.ConditionUnknown, -hour)
		makeControlPlane(node)
		f.noteOther(node, status)
	}
}

var drainingControlPlane = otherControlPlane(&v1alpha1.NodeCleanupStatus{Phase: v1alpha1.PhaseDraining})

func TestAHoldKeepsTheNodeUntilItIsApproved(t *testing.T) {
	const approvable, firm = true, false
	tested := map[v1alpha1.Hold]bool{}
	for name, test := range map[string]struct {
		given      change
		hold       v1alpha1.Hold
		approvable bool
		why        string
	}{
		"opted out":             {optOut, v1alpha1.HoldOptedOut, firm, "kubectl annotate node worker nodecleanup.dev/opt-out-"},
		"opted out for a time":  {optOutUntil("2030-01-02"), v1alpha1.HoldOptedOut, firm, "opted out until"},
		"an unreadable opt-out": {optOutUntil("soon"), v1alpha1.HoldOptedOut, firm, "neither a date"},
		"both opt-outs":         {all(optOut, optOutUntil("soon")), v1alpha1.HoldOptedOut, firm, "opt-out- nodecleanup.dev/opt-out-until-"},
		"a host that answers":   {says(hostAnswers), v1alpha1.HoldHostAnswers, approvable, "the doubt is HostAnswers"},
		"mode DryRun":           {mode(v1alpha1.ModeDryRun), v1alpha1.HoldDryRun, firm, "set its mode"},
		"paused":                {pause, v1alpha1.HoldDryRun, firm, "paused"},
		"--dry-run":             {func(f *fixture) { f.dryRunFlag = true }, v1alpha1.HoldDryRun, firm, "--dry-run"},
		"a rival policy":        {rivalPolicy, v1alpha1.HoldPolicyConflict, firm, "pool and rival"},
		"a missing right":       {mayNotDelete, v1alpha1.HoldMissingPermission, firm, "may not delete nodes"},
		"a blind source":        {says(blind), v1alpha1.HoldSourceBlind, approvable, "the doubt is SourceBlind"},
		"no witness":            {says(unwitnessed), v1alpha1.HoldUnwitnessed, approvable, "the doubt is Unwitnessed"},
		"a lost memory":         {says(doubted(absent, v1alpha1.ReasonMemoryLost)), v1alpha1.HoldMemoryLost, approvable, "the doubt is MemoryLost"},
		"a refuted verdict":     {says(doubted(presumed, v1alpha1.ReasonVerdictRefuted)), v1alpha1.HoldVerdictRefuted, approvable, "the doubt is VerdictRefuted"},
		"a stale providerID":    {says(doubted(presumed, v1alpha1.ReasonStaleProviderID)), v1alpha1.HoldStaleProviderID, approvable, "the doubt is StaleProviderID"},
		"a presumed edge Node":  {all(edgeNode, says(presumed)), v1alpha1.HoldSilenceExpected, approvable, "KubeEdge's label"},
		"Omni's opt-out":        {omniOptOut, v1alpha1.HoldOptedOut, firm, "nodecleanup.dev/opt-out=false"},
		"a control plane that has lost its label": {
			func(f *fixture) { f.workload.ControlPlanePods = []string{"the pod kube-system/etcd-worker"} }, v1alpha1.HoldControlPlane, approvable, "kube-system/etcd-worker",
		},
		"a mass failure":  {massFailure, v1alpha1.HoldMassFailure, approvable, "failed together"},
		"a control plane": {controlPlane, v1alpha1.HoldControlPlane, approvable, "controlPlane: Keep"},
		"a control plane with no label": {
			says(func() v1alpha1.SourceVerdict { verdict := absent; verdict.ControlPlane = true; return verdict }()), v1alpha1.HoldControlPlane, approvable, "without the role label",
		},
		"a presumed control plane": {
			all(controlPlane, deleteControlPlanes, says(presumed)), v1alpha1.HoldControlPlane, approvable, "only presumed gone",
		},
		"the last control plane": {all(lastControlPlane, deleteControlPlanes), v1alpha1.HoldControlPlane, firm, "no other control-plane Node is Ready"},
		"a second control plane": {all(controlPlane, deleteControlPlanes, drainingControlPlane), v1alpha1.HoldControlPlane, firm, "plane-2 is going"},
		"a control plane behind a finalizer": {
			all(controlPlane, deleteControlPlanes, otherControlPlane(&v1alpha1.NodeCleanupStatus{Phase: v1alpha1.PhaseDeleted, Reason: v1alpha1.ReasonFinalizerPending})),
			v1alpha1.HoldControlPlane, firm, "plane-2 is going",
		},
		"an etcd member that answers":   {all(etcdMember, etcdMemberAnswers), v1alpha1.HoldEtcdMember, firm, "still answers"},
		"a superseded etcd member":      {all(etcdMember, says(superseded)), v1alpha1.HoldEtcdMember, approvable, "not known to be destroyed"},
		"managed":                       {managed, v1alpha1.HoldManagedElsewhere, approvable, "Karpenter"},
		"managed and presumed":          {all(managed, deleteManaged, says(presumed)), v1alpha1.HoldManagedElsewhere, approvable, "only presumed gone"},
		"presumed, with an attachment":  {all(says(presumed), attachVolume), v1alpha1.HoldStorage, approvable, attachment + ". An approval does not detach volumes"},
		"presumed, with a local disk":   {all(says(presumed), localVolume), v1alpha1.HoldStorage, approvable, "PersistentVolume local"},
		"presumed, with a stateful pod": {all(says(presumed), statefulPod), v1alpha1.HoldStorage, approvable, "the pod db/db-0"},
		"presumed, with a volume in its status": {
			all(says(presumed), attachVolume, func(f *fixture) { f.workload.Attachments = nil }), v1alpha1.HoldStorage, approvable, "attached volumes",
		},
		"presumed, and a budget refuses": {all(says(presumed), budgetRefuses), v1alpha1.HoldDisruptionBudget, approvable, refusal},
		"mode Manual":                    {manual, v1alpha1.HoldAwaitingApproval, approvable, "mode: Manual"},
		"a limit of zero":                {limit(0), v1alpha1.HoldRateLimited, approvable, "deletionsPerHour: 0"},
	} {
		tested[test.hold] = true
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, test.given, after(11*minute))
			// The second run has no answer at hand, and must neither drop the hold nor ask early.
			f.runUntil(12 * minute)
			wantList(f, "the times of the questions", f.askedAt, []time.Duration{5 * minute, 450 * second, 10 * minute})
			f.wantRecord("Held 3/3 " + string(test.hold))
			f.wantHolds(test.hold)
			f.wantMessage(test.why)
			f.wantWrites()
			if offered := strings.Contains(f.status().Message, "to approve"); offered != test.approvable || f.status().HoldDetails[0].Approvable != test.approvable {
				t.Errorf("want approvable to be %t: %+v", test.approvable, f.status())
			}

			approve(test.hold)(f)
			if f.runUntil(20 * minute); !test.approvable {
				f.wantHolds(test.hold)
				f.wantWrites()
			} else if f.node != nil || f.writes[0] != "12m0s cordon" {
				t.Errorf("want a drain as soon as it is approved, and a delete; got %v: %s", f.writes, f.status().Message)
			}
		})
	}
	for _, hold := range v1alpha1.AllHolds() {
		if !tested[hold] {
			t.Errorf("the hold %s has no case", hold)
		}
	}
}

func TestEachHoldHasALineAndOnlyAPersonsAreWaitedFor(t *testing.T) {
	const advice = " (to approve: kubectl node-cleanup approve worker). cloud: it says MachineAbsent. "
	for name, test := range map[string]struct {
		given   change
		lines   []string
		waiting bool
	}{
		"two holds":       {all(manual, managed), []string{"Held by ManagedElsewhere, AwaitingApproval, and waits for a person" + advice + "ManagedElsewhere:", "AwaitingApproval:"}, true},
		"one that stays":  {all(manual, optOut), []string{"Held by OptedOut, AwaitingApproval until that changes. cloud: it says MachineAbsent. OptedOut:", "AwaitingApproval:"}, false},
		"one that passes": {massFailure, []string{"Held by MassFailure until 2030-01-01T01:00:00Z, and then deleted" + advice + "MassFailure: 4 Nodes that failed together"}, false},
	} {
		status := newFixture(t, test.given, after(50*minute)).status()
		if !slices.EqualFunc(strings.Split(status.Message, "\n"), test.lines, strings.HasPrefix) {
			t.Errorf("%s: got %q", name, status.Message)
		}
		if since := status.WaitingSince; (since != nil) != test.waiting || test.waiting && !since.Time.Equal(at(10*minute)) {
			t.Errorf("%s: waiting since %v", name, since)
		}
	}
}

func TestWhatDoesNotHoldANode(t *testing.T) {
	for name, given := range map[string]change{
		"an opt-out that is false":                annotate(v1alpha1.AnnotationOptOut, "false"),
		"another's opt-out, overruled by ours":    all(omniOptOut, annotate(v1alpha1.AnnotationOptOut, "false")),
		"an edge Node whose machine is absent":    edgeNode,
		"an opt-out that has ended":               optOutUntil("2029-12-31"),
		"no witness, if that's optional":          all(says(unwitnessed), func(f *fixture) { f.policy.Spec.Witnesses = v1alpha1.WitnessesOptional }),
		"a doubt about weaker evidence":           says(blind, terminated),
		"a mass failure, if terminated":           all(massFailure, says(terminated)),
		"controlPlane: Delete":                    all(controlPlane, deleteControlPlanes),
		"a worker beside a leaving control plane": drainingControlPlane,
		"managedNodes: Delete":                    all(managed, deleteManaged),
		"volumes of an absent machine":            all(attachVolume, localVolume, statefulPod),
		"a budget, if the machine is absent":      budgetRefuses,
		"pods that may go, if presumed":           all(says(presumed), pods),
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, given, after(20*minute))
			if f.node != nil || f.writes[0] != "10m0s cordon" {
				t.Errorf("want a drain at 10m, and a delete; got %v: %s", f.writes, f.status().Message)
			}
		})
	}
}

func TestAHoldEndsWithItsCause(t *testing.T) {
	// A change to the Node, the policy or the cluster shows at once. Other facts are read at the next check.
	const atOnce, nextCheck = 11 * minute, 12*minute + 30*second
	for name, test := range map[string]struct {
		cause, end change
		drainAt    time.Duration
	}{
		"the opt-out is removed":           {optOut, func(f *fixture) { clear(f.node.Annotations) }, atOnce},
		"the opt-out runs out":             {optOutUntil("2030-01-01T00:33:20Z"), nil, 33*minute + 20*second},
		"the policy resumes":               {pause, func(f *fixture) { f.policy.Annotations = nil }, atOnce},
		"the rival goes":                   {rivalPolicy, func(f *fixture) { f.rivals = nil }, atOnce},
		"the right is granted":             {mayNotDelete, func(f *fixture) { f.missingRights = nil }, nextCheck},
		"a control plane is back":          {all(lastControlPlane, deleteControlPlanes), controlPlane, atOnce},
		"the other control plane has gone": {all(controlPlane, deleteControlPlanes, drainingControlPlane), otherControlPlane(nil), atOnce},
		"the etcd member falls silent":     {all(etcdMember, etcdMemberAnswers), func(f *fixture) { f.etcd.Blocked = "" }, nextCheck},
		"managedNodes becomes Delete":      {managed, deleteManaged, atOnce},
		"the evidence hardens":             {all(says(presumed), localVolume), says(absent), nextCheck},
		"the budget allows it":             {all(says(presumed), budgetRefuses), budgetAllows, nextCheck},
		"the mode becomes Automatic":       {manual, mode(v1alpha1.ModeAutomatic), atOnce},
		"the limit is raised":              {limit(0), limit(1), atOnce},
		"the survey settles":               {says(surveyPending), says(absent), nextCheck},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, test.cause, after(11*minute, test.end), after(hour))
			if want := test.drainAt.String() + " cordon"; f.node != nil || f.writes[0] != want {
				t.Errorf("want %q first, and a delete; got %v: %s", want, f.writes, f.status().Message)
			}
		})
	}
}

func TestSeveralHolds(t *testing.T) {
	holds := func(want ...v1alpha1.Hold) func(*fixture) { return func(f *fixture) { f.wantHolds(want...) } }
	run(t, map[string]story{
		"all are listed": {
			given: all(manual, managed, optOut), until: 10 * minute, record: "Held 3/3 OptedOut",
			message: "Held by OptedOut, ManagedElsewhere, AwaitingApproval until",
			also:    holds(v1alpha1.HoldOptedOut, v1alpha1.HoldManagedElsewhere, v1alpha1.HoldAwaitingApproval),
		},
		"an approval lifts only what it names": {
			given: all(manual, managed, after(11*minute, approve(v1alpha1.HoldAwaitingApproval))), until: hour, record: "Held 3/3 ManagedElsewhere",
			message: "Held by ManagedElsewhere, and", also: holds(v1alpha1.HoldManagedElsewhere),
		},
		"the earliest deletion is when the last one ends": {
			given: all(massFailure, optOutUntil("2030-01-01T00:30:00Z")), until: 10 * minute, record: "Held 3/3 OptedOut", also: earliestDeletion(hour),
		},
		"there is none if one has no end": {
			given: all(massFailure, manual), until: 10 * minute, record: "Held 3/3 MassFailure", also: earliestDeletion(0),
		},
		"pods are not read without the right to": {
			given: all(says(presumed), mayNotDelete, justBefore("read pods", func(f *fixture) { f.Error("pods were read") })),
			until: hour, record: "Held 3/3 MissingPermission",
		},
	})
}
