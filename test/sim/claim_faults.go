package sim

import (
	"slices"
	"time"
)

// This file holds the faults that strike StatefulSets and claims, and the writes by which claims go.

const (
	// remakeClaim has a person delete one of a replica's claims. In the odd variants the new claim is bound to the old volume.
	remakeClaim kind = "remake a claim"
	// scaleSet and deleteSet are undone after their span in the odd variants.
	scaleSet  kind = "scale a set down"
	deleteSet kind = "delete a set"
	// breakClaimWrite lies in wait for one of the writes by which claims go.
	breakClaimWrite  kind = "break a write to storage"
	failStorageReads kind = "fail reads of storage"
)

func (w *world) strikeStorage(e event) {
	switch e.kind {
	case breakClaimWrite:
		w.claimAmbush = &e
	case failStorageReads:
		w.during(e.span, &w.storageReadsFail)
	default:
		for _, set := range w.etcd.sets {
			if ordinal := slices.Index(set.homes, e.target); ordinal >= 0 {
				w.strikeReplica(set, set.replicas[ordinal], e)
			}
		}
		w.stirControllers()
	}
}

func (w *world) strikeReplica(set *statefulSet, r *replica, e event) {
	isOdd := e.variant%2 == 1
	switch e.kind {
	case remakeClaim:
		w.remakeClaim(r, e)
		return
	case scaleSet:
		set.size = r.ordinal
	case deleteSet:
		set.uid = ""
		for _, each := range set.replicas {
			w.removePod(each)
		}
	}
	if isOdd {
		w.After(e.span, func() { w.applySetAgain(set.name) })
	}
}

// applySetAgain finds the set by its name, as etcd may have been restored meanwhile.
func (w *world) applySetAgain(name string) {
	set := w.etcd.set(name)
	set.size = len(set.homes)
	if set.uid == "" {
		set.uid = w.newStorageUID()
	}
	w.stirControllers()
}

func (w *world) remakeClaim(r *replica, e event) {
	claims := w.etcd.claimsOf(r)
	if len(claims) == 0 {
		return
	}
	c := claims[e.variant/2%len(claims)]
	if c.handMade || c.deleting || c.volume == "" {
		return
	}
	w.narrate("a person remakes the claim %s", c.objectName)
	w.removePod(r)
	if e.variant%2 == 0 {
		c.deleting = true
		return
	}
	c.uid = w.newStorageUID()
	c.boundAt = w.Now()
	c.mustFollow = false
	w.etcd.volume(c.volume).claimUID = c.uid
}

var (
	ambushedClaimWrites = []claimWrite{writeRetain, writeFirstClaim, writeSecondClaim, writeSecondClaim, writeSecondClaim, writeRemovePod, writeRetain}
	// faultsAfterAmbush strike the ambush's slot while the operator is down, or is about to try again.
	faultsAfterAmbush = []kind{failStorageReads, scaleSet, deleteSet, remakeClaim, failCalls}
)

// springClaimAmbush breaks the write that the ambush waits for, or in some variants the next one.
func (w *world) springClaimAmbush(request claimWrite) {
	e := w.claimAmbush
	if e == nil || variantOf(*e, ambushedClaimWrites) != request || w.Now().Sub(epoch) >= e.end() {
		return
	}
	w.claimAmbush = nil
	const forms = 3
	w.mishap = newMishap(e.variant%forms, 2*time.Minute)

	next := event{kind: variantOf(*e, faultsAfterAmbush), target: e.target, variant: e.variant / 2, span: min(5*time.Minute, e.end()-w.Now().Sub(epoch))}
	if e.variant%2 == 0 {
		w.After(0, func() { w.strike(next) })
	}
}
