package sim

import (
	"slices"
	"time"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
)

// This file says, from the truth, why a delete may stand although the machine is alive.

// cause is one such reason.
type cause string

const (
	noCause cause = ""

	causeManual   cause = "by policy: restore: Manual"
	causeInactive cause = "by policy: paused, in DryRun or removed"
	causeExpired  cause = "by policy: the machine was away for longer than keepRecordsFor"

	causeCordoned  cause = "someone else deleted the Node after a person had cordoned it"
	causeNotSilent cause = "a person deleted the Node while its kubelet was reporting"
	causeUnseen    cause = "someone else deleted the Node while the operator was down or its watch was behind"

	causeTerminated cause = "the machine had taken the Node over unseen, and the cloud showed the earlier one destroyed"
	causeRollback   cause = "etcd was restored to a time before the machine's Node"

	causeFight     cause = "refused: someone else deleted the Node again within minutes of its restore"
	causeTooOften  cause = "refused: restored three times within a day"
	causeCIDRTaken cause = "refused: another Node has the pod CIDR"
)

// mustBeStated says whether the record has to tell of a kubelet that is left out for that cause.
func (c cause) mustBeStated() bool {
	return slices.Contains([]cause{causeManual, causeFight, causeTooOften, causeCIDRTaken}, c)
}

// causeFor says why a running kubelet may stay without a Node.
func (w *world) causeFor(m *machine) cause {
	was := w.etcd.lastDeparture(m.nodeName)
	if was == nil || was.usedBy != m.installation {
		return causeRollback
	}
	if c := w.whyDeleteStands(was); c != noCause {
		return c
	}
	return w.refusalOf(was)
}

// whyDeleteStands says why the operator need neither restore a Node nor give anything back to its machine.
func (w *world) whyDeleteStands(was *departure) cause {
	if c := was.meantBecause(); c != noCause {
		return c
	}
	switch {
	case was.by != theOperator && was.unseen:
		return causeUnseen
	case was.evidence == v1alpha1.EvidenceTerminated:
		return causeTerminated
	case w.Now().Sub(was.at) >= w.policies[was.pool].keepsRecordsFor():
		return causeExpired
	}
	return w.policyCause(was)
}

// meantBecause says why a person may have meant the delete.
func (d *departure) meantBecause() cause {
	switch {
	case d.by == theOperator:
		return noCause
	case d.isCordonedByHand():
		return causeCordoned
	case d.by != cloudController && !d.IsSilent():
		return causeNotSilent
	}
	return noCause
}

func (w *world) policyCause(was *departure) cause {
	s := w.policies[was.pool]
	if s.isInactive() {
		return causeInactive
	}
	if s.manualRestore {
		return causeManual
	}
	return noCause
}

// refusalOf says why a restore would do harm, or would not last.
func (w *world) refusalOf(was *departure) cause {
	const fightWithin, maxRestoresInADay = 10 * time.Minute, 3
	justRestored := was.RestoredFrom != "" && was.at.Sub(was.Created) < fightWithin
	switch {
	case was.by != theOperator && justRestored:
		return causeFight
	case w.restoresInLastDay(was.Name) >= maxRestoresInADay:
		return causeTooOften
	case w.holderOf(was.PodCIDRs) != nil:
		return causeCIDRTaken
	}
	return noCause
}

// restoresInLastDay counts the restores of a name that has no Node now.
func (w *world) restoresInLastDay(name string) int {
	restores := 0
	for _, d := range w.etcd.departures {
		if d.Name == name && d.RestoredFrom != "" && w.Now().Sub(d.Created) < 24*time.Hour {
			restores++
		}
	}
	return restores
}
