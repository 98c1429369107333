package sim

import (
	"slices"
	"time"
)

// This file plays the controllers around a StatefulSet: its own, the scheduler, the binder, the provisioner and the collector of pods.

const (
	controllersTake = 10 * time.Second
	// orphansLast is how long a pod outlives its Node.
	orphansLast = 50 * time.Second
)

// stirControllers follows any change that the controllers may act on. They run until a round has nothing to do or to wait for.
func (w *world) stirControllers() {
	if len(w.etcd.sets) == 0 || w.controllersAreDue {
		return
	}
	w.controllersAreDue = true
	w.After(controllersTake, func() {
		w.controllersAreDue = false
		w.releaseVolumes()
		for _, set := range w.etcd.sets {
			for _, r := range set.replicas {
				w.tendReplica(set, r)
			}
		}
	})
}

// releaseVolumes lets each deleted claim go that no scheduled pod uses. The provisioner then destroys a volume that is under Delete.
func (w *world) releaseVolumes() {
	for _, c := range slices.Clone(w.etcd.claims) {
		if !c.deleting {
			continue
		}
		if _, r := w.etcd.replica(c.podName); r.nodeName != "" {
			continue
		}
		w.etcd.claims = without(w.etcd.claims, c)
		v := w.etcd.volume(c.volume)
		if v == nil {
			continue
		}
		v.released = true
		if !v.retained {
			w.auditDestruction(v)
			w.etcd.volumes = without(w.etcd.volumes, v)
		}
	}
}

func (w *world) tendReplica(set *statefulSet, r *replica) {
	switch {
	case !set.wants(r):
		if r.pod != "" {
			w.removePod(r)
		}
	case r.pod == "":
		w.createPod(set, r)
	case r.nodeName == "":
		w.createMissingClaims(set, r)
		w.schedule(set, r)
	default:
		w.tendPod(set, r)
	}
}

func (w *world) removePod(r *replica) {
	r.pod = ""
	r.nodeName = ""
	r.ready = false
	r.orphanedAt = time.Time{}
	w.stirControllers()
}

func (w *world) createPod(set *statefulSet, r *replica) {
	earlierIsDown := slices.ContainsFunc(set.replicas[:r.ordinal], func(earlier *replica) bool { return !earlier.ready })
	if set.ordered && earlierIsDown {
		return
	}
	r.pod = w.newStorageUID()
	w.createMissingClaims(set, r)
	w.stirControllers()
}

func (w *world) createMissingClaims(set *statefulSet, r *replica) {
	for _, plan := range set.claims {
		if !plan.handMade && w.etcd.claim(plan.nameFor(r)) == nil {
			w.createClaim(plan, r)
		}
	}
}

// schedule puts a Pending pod on a Node that reaches its volumes, and has the missing ones made there.
func (w *world) schedule(set *statefulSet, r *replica) {
	if !w.etcd.hasAllClaims(set, r) {
		return
	}
	claims := w.etcd.claimsOf(r)
	n := w.nodeFor(set, claims)
	if n == nil {
		return
	}
	for _, c := range claims {
		if c.volume == "" {
			w.provision(c, n)
			r.empty = true
		}
	}
	w.narrate("the pod %s starts on %s, empty: %t", r.name, n.Name, r.empty)
	r.nodeName = n.Name
	r.readyAt = w.Now().Add(choose(r.empty, set.rebuild, 0))
	w.stirControllers()
}

// nodeFor prefers a Node that has no other replica of the set. It returns nil if no Node will do.
func (w *world) nodeFor(set *statefulSet, claims []*claim) *node {
	var shared *node
	for _, n := range w.etcd.nodes {
		cannotReach := func(c *claim) bool { return c.volume != "" && !w.etcd.volume(c.volume).fits(n.Node) }
		if !n.IsReady() || n.Cordoned || slices.ContainsFunc(claims, cannotReach) {
			continue
		}
		if !slices.ContainsFunc(set.replicas, func(other *replica) bool { return other.nodeName == n.Name }) {
			return n
		}
		shared = n
	}
	return shared
}

// tendPod has a scheduled pod follow its Node.
func (w *world) tendPod(set *statefulSet, r *replica) {
	n := w.etcd.named(r.nodeName)
	if n == nil {
		w.collectOrphan(r)
		return
	}
	r.orphanedAt = time.Time{}
	switch {
	case n.Marks.OutOfService && !n.IsReady():
		w.removePod(r)
	case !n.IsReady(), r.empty && set.rebuild == neverRebuilt:
		r.ready = false
	case w.Now().Before(r.readyAt):
		w.stirControllers()
	case !r.ready:
		w.narrate("the pod %s is Ready", r.name)
		r.ready = true
		r.empty = false
	}
}

func (w *world) collectOrphan(r *replica) {
	if r.orphanedAt.IsZero() {
		r.orphanedAt = w.Now()
	}
	if w.Now().Sub(r.orphanedAt) >= orphansLast {
		w.removePod(r)
	}
	w.stirControllers()
}
