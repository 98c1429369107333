package sim

import (
	"slices"
	"time"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/infra"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// kind names a fault.
type kind string

const (
	// Of machines.
	destroy   kind = "destroy"
	replace   kind = "replace"
	reinstall kind = "reinstall"
	stop      kind = "stop"
	reboot    kind = "reboot"
	partition kind = "partition"
	sicken    kind = "sicken"
	rename    kind = "rename"
	skewClock kind = "skew clock"
	hide      kind = "hide"
	// vanish is a partition during which the sources hide the machine too.
	vanish kind = "vanish"

	// Of Nodes.
	optOut     kind = "opt out"
	approve    kind = "approve"
	cordon     kind = "cordon by hand"
	deleteNode kind = "delete"
	movePool   kind = "move to the other pool"

	// Of sources.
	failCalls     kind = "fail calls"
	answerPartly  kind = "answer partly"
	answerLate    kind = "answer late"
	showOldStates kind = "show old states"
	wrongProject  kind = "wrong project"

	// Of the operator and the control plane.
	editPolicy  kind = "edit policy"
	restart     kind = "restart"
	breakWrite  kind = "break a write"
	lagWatch    kind = "lag the watch"
	restoreEtcd kind = "restore etcd"
)

// weightedKinds lists each kind of fault as many times as that kind is likely.
var weightedKinds = slices.Concat(
	slices.Repeat([]kind{destroy, replace, partition, vanish, editPolicy, breakWrite}, 3),
	slices.Repeat([]kind{stop, hide, approve, failCalls, wrongProject, restart, sicken}, 2),
	[]kind{reinstall, reboot, rename, skewClock, optOut, cordon, deleteNode, movePool, answerPartly, answerLate, showOldStates, lagWatch, restoreEtcd},
)

// strike begins an event.
func (w *world) strike(e event) {
	w.narrate("-- %s", e.kind)
	pool := w.slots[e.target].pool
	switch e.kind {
	case failCalls:
		w.during(e.span, &w.outlook.failing)
	case answerPartly:
		w.during(e.span, &w.outlook.partial)
	case answerLate:
		w.during(e.span, &w.outlook.slow)
	case showOldStates:
		w.during(e.span, &w.outlook.lagging)
	case wrongProject:
		w.useWrongProject(pool, e)
	case editPolicy:
		w.editPolicy(pool, e)
	case restart:
		w.stopOperator(e.span)
	case breakWrite:
		w.mishap = newMishap(e.variant, e.span)
	case lagWatch:
		w.lagWatches(e)
	case restoreEtcd:
		w.restoreEtcd(e.span)
	case joinForeign, twinProject, fadeOut, skewControlPlane, breakUndo, keepDeleting:
		w.strikeRarely(e)
	case remakeClaim, scaleSet, deleteSet, breakClaimWrite, failStorageReads:
		w.strikeStorage(e)
	default:
		w.strikeSlots(e)
	}
}

// newMishap returns a mishap that is fatal for the even variants.
func newMishap(variant int, span time.Duration) *mishap {
	return &mishap{
		writesLeft: variant / 2,
		fatal:      variant%2 == 0,
		downFor:    min(span, 10*time.Minute),
	}
}

// lagWatches holds up the watch of the Nodes, and in the odd variants that of the Leases too.
func (w *world) lagWatches(e event) {
	w.watchLag = time.Duration(1+e.variant) * time.Second
	w.leaseWatchLag = choose(e.variant%2 == 1, w.watchLag, 0)
	w.After(e.span, func() {
		w.watchLag = 0
		w.leaseWatchLag = 0
	})
}

// useWrongProject has the cloud show the pool no machine. Either the Secret is edited, or the credential loses its rights unannounced.
func (w *world) useWrongProject(pool int, e event) {
	w.during(e.span, &w.outlook.wrongProject[pool])
	editsSecret := e.variant%2 == 0
	if editsSecret {
		w.rotateSecret(pool)
		w.After(e.span, func() { w.rotateSecret(pool) })
	}
}

// during holds a fault in force for that long.
func (w *world) during(span time.Duration, fault *int) {
	*fault++
	w.After(span, func() { *fault-- })
}

// The variants of hiding, modulo 4. The others hide a machine from everything.
const (
	hideFromGet  = 1
	hideFromList = 2
)

// stillRenewing is the first variant of vanish in which the Node is NotReady with a live kubelet.
const stillRenewing = 52

var (
	stoppedStates = []infra.State{infra.StateOff, infra.StateOff, infra.StateHalted, infra.StateOther}
	kubeletSkews  = []time.Duration{-3 * time.Hour, -5 * time.Minute, 5 * time.Minute, time.Hour}
)

// variantOf returns the form that the event's variant picks.
func variantOf[T any](e event, forms []T) T { return forms[e.variant%len(forms)] }

// strikeSlots strikes the event's slots all at once. Each recovers a little after the one before.
func (w *world) strikeSlots(e event) {
	for i := range max(e.count, 1) {
		w.strikeSlot((e.target+i)%len(w.slots), e)
		e.span += e.stagger()
	}
}

func (w *world) strikeSlot(i int, e event) {
	m := w.current[i]
	switch e.kind {
	case destroy:
		w.setState(m, infra.StateTerminated)
	case replace:
		w.replace(i, e)
	case reinstall:
		w.reinstall(m, e.rejoining, min(e.span, 10*time.Minute))
	case stop:
		w.setState(m, variantOf(e, stoppedStates))
		w.After(e.span, func() {
			w.bootFrom(e.disk, m, time.Minute)
			w.setState(m, infra.StateRunning)
		})
	case reboot:
		w.bootFrom(e.disk, m, min(e.span, 10*time.Minute))
	case partition:
		w.afflict(m, &m.cutOff, e.span)
	case sicken:
		w.afflict(m, &m.sick, e.span)
	case rename:
		w.during(e.span, &m.renamed)
	case skewClock:
		m.skew = variantOf(e, kubeletSkews)
		w.afflict(m, &m.booting, time.Second)
	case vanish:
		if e.variant < stillRenewing {
			w.afflict(m, &m.cutOff, e.span)
		} else {
			w.afflict(m, &m.sick, e.span)
		}
		w.hideMachine(m, e)
	case hide:
		w.hideMachine(m, e)
	case lockOut, crashKubelet, loseBMC, cloneMachine, passAddress:
		w.strikeServer(m, e)
	default:
		if n := w.etcd.named(m.nodeName); n != nil {
			w.strikeNode(n, e)
		}
	}
}

// strikeServer begins a fault that only the pools with no cloud have.
func (w *world) strikeServer(m *machine, e event) {
	switch e.kind {
	case lockOut:
		w.afflict(m, &m.lockedOut, e.span)
	case crashKubelet:
		w.restartKubelet(m, e.span)
	case loseBMC:
		w.during(e.span, &m.noBMC)
	case cloneMachine, passAddress:
		w.addLookalike(m, e)
	}
}

func (w *world) hideMachine(m *machine, e event) {
	w.during(e.span, &m.noMember)
	switch e.variant % 4 {
	case hideFromGet:
		w.during(e.span, &m.noGet)
	case hideFromList:
		w.during(e.span, &m.noList)
	default:
		w.during(e.span, &m.noGet)
		w.during(e.span, &m.noList)
	}
}

func (w *world) strikeNode(n *node, e event) {
	switch e.kind {
	case optOut:
		if e.variant%2 == 0 {
			w.edit(n, func(summary *nodes.Node) { summary.OptOut.Until = w.Now().Add(e.span) })
		} else {
			w.edit(n, func(summary *nodes.Node) { summary.OptOut.Always = true })
		}
	case cordon:
		w.cordonByHand(n)
	case deleteNode:
		w.deleteAs(e.deleter, n)
	case movePool:
		n.pool = (n.pool + 1) % len(w.pools)
		n.forgetMisses()
		w.dropTwinsOfForgottenNodes()
		labels := choose(n.Labels.Has(dedicated), dedicatedPoolLabels, poolLabels)
		w.edit(n, func(summary *nodes.Node) { summary.Labels = labels[n.pool] })
		w.noteStrength(n.pool)
	case approve:
		w.approve(n)
	case retire:
		w.retire(n)
	}
}

// approve names every hold that the record shows, the unapprovable ones too.
func (w *world) approve(n *node) {
	r := w.etcd.record(n.UID)
	if r == nil || len(r.Status.Holds) == 0 {
		return
	}
	w.narrate("%s: %v approved", n.Name, r.Status.Holds)
	r.Spec.ApprovedHolds = slices.Concat(r.Spec.ApprovedHolds, r.Status.Holds)
	n.approved = slices.Concat(n.approved, r.Status.Holds)
	if w.operator != nil {
		w.operator.scheduler.Enqueue(n.Key())
	}
}

func (w *world) rotateSecret(pool int) {
	w.secrets[pool]++
	w.policiesChanged()
}

// The variants of a policy edit, modulo editVariants. Each is undone after the event's span.
const (
	editPause = iota
	editDryRun
	editManual
	editRemove
	editRival
	editConfirmations
	editWindow
	editNotReadyFor
	editWitnesses
	editStopped
	editSources
	editVariants
)

func (w *world) editPolicy(pool int, e event) {
	s := &w.policies[pool]
	switch e.variant % editVariants {
	case editPause:
		s.paused = true
	case editDryRun:
		s.mode = v1alpha1.ModeDryRun
	case editManual:
		s.mode = v1alpha1.ModeManual
	case editRemove:
		s.removed = true
	case editRival:
		w.rival = true
	case editConfirmations:
		s.confirmations += 2
	case editWindow:
		s.window = 20 * time.Minute
	case editNotReadyFor:
		s.notReadyFor = time.Hour
	case editWitnesses:
		s.optionalWitness = !s.optionalWitness
	case editStopped:
		s.offIsGone = !s.offIsGone
	case editSources:
		if s.sources == oneCloud {
			s.sources = cloudAndMembers
		} else if s.sources != twoProjects {
			s.sources = oneCloud
		}
	}
	w.policiesChanged()
	w.After(e.span, func() {
		w.policies[pool] = w.pools[pool]
		w.rival = false
		w.policiesChanged()
	})
}

func (w *world) policiesChanged() {
	w.policyEdits++
	w.hinder(w.Now())
	w.cancelDebtsOfInactivePolicies()
	w.dropTwinsOfForgottenNodes()
	if w.history != nil {
		w.narrate("policies: %v, rival %t, Secrets %v", w.policies, w.rival, w.secrets)
	}
	if w.operator != nil {
		w.operator.setPolicies()
	}
}
