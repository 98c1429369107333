package sim

import (
	"math/rand/v2"
	"slices"
	"time"

	"nodecleanup.dev/node-cleanup/internal/lifecycle"
)

// This file plays the person who says that a machine is gone for good, and checks what that word may overrule.

// retire strikes a Node that has a record, whatever has become of its machine.
const retire kind = "retire"

// retirementStream numbers the random draws of this file, which leave all others as they are.
const retirementStream = 20

// retiredByHand is the way in which an existing machine loses its Node to a person's mistake.
const retiredByHand = "by a person, who retired the Node"

// addRetirement has a person retire a Node some time after a fault of its machine. After most kinds of fault the person is wrong.
func (s *scenario) addRetirement(r *rand.Rand) {
	outages := slices.DeleteFunc(slices.Clone(s.events), func(e event) bool {
		return !slices.Contains([]kind{destroy, replace, reinstall, stop, partition, sicken, vanish, lockOut, crashKubelet}, e.kind)
	})
	if len(outages) == 0 || !oneIn(r, 4) {
		return
	}
	outage := pick(r, outages...)
	delay := time.Minute + randomDuration(r, pick(r, 5*time.Minute, time.Hour))
	s.events = append(s.events, event{kind: retire, target: outage.target, at: outage.at + delay})
}

// retire writes to the record without the command's own refusals, so that the operator alone must keep a live Node.
func (w *world) retire(n *node) {
	r := w.etcd.record(n.UID)
	if r == nil {
		return
	}
	w.narrate("%s is retired", n.Name)
	r.Spec.Retirement = lifecycle.NewRetirement(n.Node, "a person", "scrapped", w.Now())
	n.retired = true
	if w.operator != nil {
		w.operator.scheduler.Enqueue(n.Key())
	}
}

// withRetirement returns the check as a person's word leaves it. That word overrules all but a source that sees the machine run.
func (l look) withRetirement(now time.Time) look {
	if l.sight == seen && l.runs {
		return l
	}
	if l.sight == notAsked {
		l.at = now
	}
	return look{at: l.at, sight: missing, direct: l.direct, retired: true, succeeded: l.succeeded}
}

// goesByRetirement says whether the last check of the Node rests on a person's word.
func (n *node) goesByRetirement() bool { return len(n.looks) > 0 && n.looks.last().retired }

// auditRetirement checks that a step against a retired Node overrules no source that has just seen the machine run.
func (w *world) auditRetirement(n *node, step burden) {
	last := w.operator.weighed[n.UID].truth
	if n.retired && last.sight == seen && last.runs {
		w.violate(retiredAlive, "%s was %s on a person's word, although a source sees its machine run", n.Name, step)
	}
}

// hasWaitedEnough says whether the Node has been NotReady for as long as the policy asks. A retirement skips that wait.
func (w *world) hasWaitedEnough(n *node, s settings) bool {
	if n.IsReady() {
		return false
	}
	return n.goesByRetirement() || w.Now().Sub(n.waitsFrom()) >= s.notReadyFor+s.window
}
