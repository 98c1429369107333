package sim

import (
	"slices"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// This file holds the truth about StatefulSets, claims and volumes.

const (
	listedClass   = "local-path"
	unlistedClass = "precious"
)

// pin is what a volume's node affinity ties it to.
type pin string

const (
	oneHost pin = "one host"
	// twoHosts are a Node and the next of the cluster. The spare of hostAndSpare has yet to join.
	twoHosts     pin = "two hosts"
	hostAndSpare pin = "a host and a spare"
	// oneRack is any Node of the pool.
	oneRack pin = "a rack"
)

// claimPlan is one of the claims that each replica of a set has.
type claimPlan struct {
	name, class string
	pin         pin
	// handMade is true if the claim is from no template: a person has made it, and a webhook mounts it.
	handMade bool
	// retained is true if the class has the reclaim policy Retain.
	retained bool
}

// neverRebuilt is the rebuild time of a replica that never becomes Ready without its data.
const neverRebuilt time.Duration = -1

// setPlan is a StatefulSet as it begins.
type setPlan struct {
	name string
	// homes holds the slot of each replica.
	homes  []int
	claims []claimPlan
	// rebuild is how long a replica that starts empty takes to become Ready.
	rebuild time.Duration
	// ordered is true if a pod is only created once those before it are Ready.
	ordered bool
	// foreign is true if the pods and claims are those of another controller than Kubernetes' own.
	foreign bool
}

// storageState is what a world keeps about storage outside etcd.
type storageState struct {
	// storageObjects numbers the sets, pods and claims.
	storageObjects    int
	controllersAreDue bool
	storageReadsFail  int
	claimAmbush       *event
	// lastChecks are by the UID of the deleted Node.
	lastChecks map[types.UID]lastCheck
}

// storage is the part of etcd that the workloads with local claims take.
type storage struct {
	sets    []*statefulSet
	claims  []*claim
	volumes []*volume
}

type statefulSet struct {
	setPlan
	// uid is empty while the set is deleted.
	uid  types.UID
	size int
	// replicas holds those that are scaled away too.
	replicas []*replica
}

// replica is one ordinal of a set, and its pod.
type replica struct {
	name    string
	ordinal int
	// pod is empty while there is none, and nodeName while the pod is Pending.
	pod      types.UID
	nodeName string
	// ready is the pod's condition, which is not true before readyAt.
	ready   bool
	readyAt time.Time
	// empty is true from a new volume until the replica is rebuilt.
	empty bool
	// orphanedAt is since when the pod's Node is missing.
	orphanedAt time.Time
}

type claim struct {
	claimPlan
	// objectName is the plan's name and the pod's.
	objectName, podName string
	uid                 types.UID
	// volume is empty until the claim is bound, at boundAt.
	volume   string
	boundAt  time.Time
	deleting bool
	// mustFollow is true once the operator has deleted another of the pod's local claims.
	mustFollow bool
}

type volume struct {
	name, class string
	// The volume fits the Nodes that hosts names, or else those whose pool is rack.
	hosts []string
	rack  string

	claimName          string
	claimUID           types.UID
	released, retained bool
	// givenUp is true if it was the operator that deleted the claim.
	givenUp bool
}

func cloneAll[T any](list []*T) []*T {
	list = slices.Clone(list)
	for i, item := range list {
		list[i] = new(*item)
	}
	return list
}

func (s storage) clone() storage {
	s.sets = cloneAll(s.sets)
	for _, set := range s.sets {
		set.replicas = cloneAll(set.replicas)
	}
	s.claims = cloneAll(s.claims)
	s.volumes = cloneAll(s.volumes)
	return s
}

func (s *storage) set(name string) *statefulSet {
	return find(s.sets, func(set *statefulSet) bool { return set.name == name })
}

func (s *storage) claim(name string) *claim {
	return find(s.claims, func(c *claim) bool { return c.objectName == name })
}

func (s *storage) volume(name string) *volume {
	return find(s.volumes, func(v *volume) bool { return v.name == name })
}

func (s *storage) replica(name string) (*statefulSet, *replica) {
	for _, set := range s.sets {
		if r := find(set.replicas, func(r *replica) bool { return r.name == name }); r != nil {
			return set, r
		}
	}
	return nil, nil
}

func (s *storage) claimsOf(r *replica) []*claim {
	var claims []*claim
	for _, c := range s.claims {
		if c.podName == r.name {
			claims = append(claims, c)
		}
	}
	return claims
}

// hasAllClaims says whether each of the replica's claims is there, and is not being deleted.
func (s *storage) hasAllClaims(set *statefulSet, r *replica) bool {
	claims := s.claimsOf(r)
	return len(claims) == len(set.claims) && !slices.ContainsFunc(claims, func(c *claim) bool { return c.deleting })
}

func (s *statefulSet) wants(r *replica) bool { return s.uid != "" && r.ordinal < s.size }

func (p claimPlan) nameFor(r *replica) string { return p.name + "-" + r.name }

func (v *volume) fits(n *nodes.Node) bool {
	if v.rack != "" {
		return n.Labels.Get("pool") == v.rack
	}
	return slices.Contains(v.hosts, n.Name)
}

func (v *volume) isOnlyOn(nodeName string) bool { return slices.Equal(v.hosts, []string{nodeName}) }

// isOutOfReach says whether the claim is bound to a volume that no Node fits.
func (w *world) isOutOfReach(c *claim) bool {
	v := w.etcd.volume(c.volume)
	return v != nil && !w.anyNode(func(n *node) bool { return v.fits(n.Node) })
}

func (w *world) newStorageUID() types.UID {
	w.storageObjects++
	return types.UID("s" + strconv.Itoa(w.storageObjects))
}

// deploySets starts the scenario's sets, with each replica Ready in its slot.
func (w *world) deploySets() {
	if len(w.sets) == 0 {
		return
	}
	w.tally.Claims.Worlds = 1
	w.lastChecks = map[types.UID]lastCheck{}
	for _, plan := range w.sets {
		set := &statefulSet{setPlan: plan, uid: w.newStorageUID(), size: len(plan.homes)}
		w.etcd.sets = append(w.etcd.sets, set)
		for ordinal, home := range plan.homes {
			n := w.etcd.named(w.current[home].nodeName)
			r := &replica{name: plan.name + "-" + strconv.Itoa(ordinal), ordinal: ordinal, pod: w.newStorageUID(), nodeName: n.Name, ready: true}
			set.replicas = append(set.replicas, r)
			for _, planned := range plan.claims {
				w.provision(w.createClaim(planned, r), n)
			}
		}
	}
}

func (w *world) createClaim(plan claimPlan, r *replica) *claim {
	c := &claim{claimPlan: plan, objectName: plan.nameFor(r), podName: r.name, uid: w.newStorageUID()}
	w.etcd.claims = append(w.etcd.claims, c)
	return c
}

// provision makes a volume for the claim on that Node, and binds the two.
func (w *world) provision(c *claim, n *node) {
	v := &volume{name: "pv-" + string(c.uid), class: c.class, retained: c.retained, claimName: c.objectName, claimUID: c.uid}
	switch c.pin {
	case oneHost:
		v.hosts = []string{n.Name}
	case twoHosts:
		next := w.etcd.nodes[(slices.Index(w.etcd.nodes, n)+1)%len(w.etcd.nodes)]
		v.hosts = slices.Compact([]string{n.Name, next.Name})
	case hostAndSpare:
		v.hosts = []string{n.Name, "spare"}
	case oneRack:
		v.rack = n.Labels.Get("pool")
	}
	w.etcd.volumes = append(w.etcd.volumes, v)
	c.volume = v.name
	c.boundAt = w.Now()
}
