package sim

import (
	"math/rand/v2"
	"time"
)

// This file holds the rare faults that bear on undoing a delete. The usual mix has too few wrong deletes for a second fault to hit one.

const (
	// breakUndo hides a machine for long enough to lose its Node, and breaks a write at one of the steps that undo that.
	breakUndo kind = "break an undo"
	// keepDeleting cuts a machine off again and again, while a cloud controller that cannot see it deletes its Node each time.
	keepDeleting kind = "keep deleting"
)

// secondOutage is how long breakUndo cuts the machine off again, while the cloud goes on denying it.
const secondOutage = 25 * time.Minute

// ambush is a mishap that counts its writes from the next of one kind.
type ambush struct {
	awaits undoWrite
	mishap *mishap
}

func (s *scenario) addRareUndoFaults(r *rand.Rand) {
	s.reusesPodCIDRs = oneIn(r, 2)
	for i := range s.pools {
		s.pools[i].shortRecords = oneIn(r, 8)
	}
	e := s.eventBesideAnother(r)
	e.kind = pick(r, breakUndo, breakUndo, keepDeleting)
	e.target = pick(r, e.target, r.IntN(len(s.slots)))
	e.count = 1
	e.span = 45*time.Minute + e.span/2
	if e.kind == breakUndo {
		e.span += secondOutage
		e.disk = pick(r, usualDisk, usualDisk, wipedDisk)
	}
	s.events = append(s.events, e)
}

var ambushedWrites = []undoWrite{writeKeepLease, writeHandBack, writeRestore, writeGiveBack}

func (w *world) breakUndo(e event) {
	m := w.current[e.target]
	const backFor = 12 * time.Minute
	away := e.span - backFor - secondOutage
	awaits := variantOf(e, ambushedWrites)
	// The write itself fails, or one of the next two.
	const forms = 6
	w.ambush = &ambush{awaits: awaits, mishap: newMishap(e.variant/len(ambushedWrites)%forms, away/10)}

	w.afflict(m, &m.cutOff, away)
	w.After(away+backFor, func() { w.afflict(m, &m.cutOff, secondOutage) })
	w.during(e.span, &m.noGet)
	w.during(e.span, &m.noList)
	w.during(e.span, &m.noMember)
	if awaits == writeGiveBack {
		w.bootFrom(e.disk, m, away)
	}
}

// flapPeriods are the times between two outages. A delete that comes within ten minutes of a restore ends the restores at once.
var flapPeriods = []time.Duration{5 * time.Minute, 13 * time.Minute}

func (w *world) keepDeleting(e event) {
	const outage = 90 * time.Second
	m := w.current[e.target]
	// In some variants the controller's cache lags, so that it deletes a Node which is Ready again.
	deleteAfter := choose(e.variant%3 == 0, outage+40*time.Second, time.Minute)
	for at := time.Duration(0); at+deleteAfter+outage < e.span; at += variantOf(e, flapPeriods) {
		w.After(at, func() { w.afflict(m, &m.cutOff, outage) })
		w.After(at+deleteAfter, func() {
			if n := w.etcd.named(m.nodeName); n != nil {
				w.deleteAs(cloudController, n)
			}
		})
	}
}
