package sim

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/infra"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// sight is what a source let the operator see of a Node's machine. Of several, the greatest counts.
type sight uint8

const (
	notAsked sight = iota
	// missing covers a machine that is destroyed, hidden, superseded, or off where that counts as gone.
	missing
	failed
	seen
)

// look is one check of a Node, worked out from the truth and not from the product's verdicts.
type look struct {
	// at is when the first call began, and heard when the operator took the answer in.
	at, heard time.Time
	sight     sight
	direct    bool
	// off is true if the cloud showed the machine powered off.
	off bool
	// hard is true if the policy's fast track may take what the cloud showed.
	hard bool
	// superseded is true if it showed the machine, which now backs another Node.
	superseded bool
	// unwitnessed is true if the strongest source showed no Ready Node either.
	unwitnessed, byCloud bool
	// remembered is true if the cloud was asked for a remembered machine, and ownWitness if in the scope that once showed it.
	remembered, ownWitness bool
}

func (l look) with(other look) look {
	switch {
	case other.sight == notAsked:
		return l
	case l.sight == notAsked:
		return other
	}
	both := choose(other.byCloud, other, l)
	both.at, both.sight = choose(l.at.Before(other.at), l.at, other.at), max(l.sight, other.sight)
	if rest := choose(other.byCloud, l, other); (l.hard || other.hard) && rest.sight == seen {
		both.sight = missing
	}
	return both
}

// audit is what the audit remembers of a Node. It starts afresh when the Ready condition changes.
type audit struct {
	// looks are the checks in a row that showed no machine.
	looks []look
	// approved holds what a person has approved since those began.
	approved []v1alpha1.Hold
	// inMassFailure is true once the Node's record has been through one, and lastSeen is when a source last showed its machine.
	inMassFailure bool
	lastSeen      time.Time
	seenBy        sourceSet
	// missedSince is since when the cloud has hidden this Ready Node from every call.
	// missedByKeysSince is the same for calls that do not go by the remembered machine.
	missedSince, missedByKeysSince time.Time
	// shownRunning is when a reply about the NotReady Node last showed its machine running.
	shownRunning      time.Time
	rememberedAtDeath bool
	// witnessedAt is when the Ready condition truly changed, once an operator has seen that and has had the time to store it.
	witnessedAt time.Time
	// unlisted is true if a list of the machines has left out the Node's, whose id it does not know.
	unlisted bool

	reputation
}

// reputation is the part of the audit that lasts for the Node's life.
type reputation struct {
	troubled bool
	// maligned is true if a source has ever missed the Node's machine while it existed.
	maligned bool
	// refuted is true from a renewal that follows the cloud's Gone until the cloud shows the machine.
	refuted bool
}

// cloudSight is what the pool's cloud credential shows of the Node's own machine, by the keys that the Node offers.
func (w *world) cloudSight(pool int, n *node) (sight, infra.State) {
	m, s, byID := n.machine, w.policies[pool], n.nativeID() != ""
	if !byID && s.keysFor(n) == nil {
		return notAsked, 0
	}
	state, onFile := w.shownState(m)
	findable := m.noGet == 0 && m.id == n.nativeID() && (w.ids != recycledIDs || m.uuid == n.SystemUUID)
	if !byID {
		findable = m.noList == 0 && !w.outlook.zoneDown(m.id) && (w.ids != recycledIDs || m.uuid == n.SystemUUID) && slices.ContainsFunc(s.keysFor(n), func(key v1alpha1.MatchKey) bool {
			heartbeat, known := n.LastHeartbeat()
			return key == v1alpha1.MatchByName && m.renamed == 0 || key == v1alpha1.MatchBySystemUUID && m.uuid == n.SystemUUID ||
				key == v1alpha1.MatchByAddress && n.hasAddress(m.address) && (!known || !m.created.After(heartbeat))
		})
	}
	switch {
	case w.outlook.failing > 0, w.outlook.zoneDown(n.nativeID()):
		return failed, 0
	case findable && onFile && state != infra.StateTerminated && w.outlook.wrongProject[pool] == 0:
		return seen, state
	case !byID && w.outlook.partial > 0:
		return failed, 0
	}
	return missing, 0
}

func (w *world) sightOf(r *checker, n *node) (sight, infra.State) {
	switch {
	case r.Kind == kindCloud:
		sight, state := w.cloudSight(r.pool, n)
		if sight == failed && w.isAskedForPastGap(n) {
			sight = missing
		}
		if sight != missing || n.nativeID() != "" || w.remembered(n) != n.machine {
			return sight, state
		}
		m := n.machine
		if state, onFile := w.shownState(m); onFile && state != infra.StateTerminated && m.noGet*m.noList == 0 && w.outlook.wrongProject[r.pool] == 0 {
			return seen, state
		}
		return missing, 0
	case r.Kind == kindLease:
		return choose(n.renewing && n.skew == 0, seen, missing), infra.StateRunning
	case w.outlook.failing > 0:
		return failed, 0
	}
	return choose(w.isMember(n.Name), seen, missing), infra.StateRunning
}

// isAskedForPastGap says whether a partial list does not matter to a Node: its own machine is remembered, has its UUID, and can be read by id.
func (w *world) isAskedForPastGap(n *node) bool {
	if w.outlook.failing > 0 || w.outlook.zoneDown(n.machine.id) {
		return false
	}
	return n.nativeID() == "" && w.remembered(n) == n.machine && n.machine.uuid == n.SystemUUID
}

// observe works out what a round that begins now shows of a Node.
func (w *world) observe(r *checker, summary *nodes.Node) look {
	n := w.etcd.node(summary.UID)
	if n == nil {
		return look{}
	}
	sight, state := w.sightOf(r, n)
	l := look{at: w.Now(), sight: sight, byCloud: r.Kind == kindCloud}
	if known := w.remembered(n); l.byCloud && known != nil {
		l.remembered, l.ownWitness = true, w.vouchesForItself(known, r.pool)
	}
	s := w.policies[r.pool]
	l.off = sight == seen && state == infra.StateOff && (s.offIsGone || s.failover && (n.nativeID() != "" || l.remembered))
	l.superseded = sight == seen && l.byCloud && slices.ContainsFunc(w.machines, func(m *machine) bool {
		// A cloud that lags shows the destroyed machine in place of its heir.
		return m.nodeName != n.Name && (m == n.machine || !n.machine.exists() && (m.id == n.machine.id || m.name == n.machine.name))
	})
	if l.byCloud && (sight == seen || w.hasOtherHeir(n)) {
		n.refuted = false
	}
	if l.off || l.superseded {
		l.sight = missing
	}
	// Another machine may be the one that the cloud shows destroyed or off.
	tombstone := w.ids == uniqueIDs && !n.machine.exists() || n.hasStaleID() || w.ids != uniqueIDs && w.hasOtherHeir(n)
	l.hard = s.fastTrack && l.byCloud && l.sight == missing && choose(l.off, s.failsOver(), l.remembered || tombstone)
	if l.sight != missing || !n.machine.exists() {
		return l
	}
	n.maligned = true
	if l.byCloud && n.hasStaleID() {
		_, onFile := w.shownState(n.machine)
		n.unlisted = n.unlisted || !onFile || n.machine.noList > 0 || n.machine.renamed > 0 && !w.knowsUUIDs() ||
			w.outlook.wrongProject[r.pool] > 0 || w.outlook.zoneDown(n.machine.id)
		// If no operator saw the Node fail and both other clocks were behind, the machine seems to have come too late.
		n.unlisted = n.unlisted || n.machine.created.After(n.waitsFrom())
	}
	// Only a cloud can mistake one machine for another, so only its witness must be the Node's own machine.
	l.unwitnessed = !w.policies[r.pool].optionalWitness && !slices.ContainsFunc(r.Nodes(), func(other *nodes.Node) bool {
		witness := w.etcd.node(other.UID)
		if !other.IsReady() || witness == nil || r.Kind == kindLease {
			return other.IsReady()
		}
		sight, _ := w.sightOf(r, witness)
		return sight == seen || l.byCloud && w.outlook.wrongProject[r.pool] == 0 && (witness.abandoned() || (witness.nativeID() == "") != (n.nativeID() == "") || witness.hasStaleID())
	})
	return l
}

// hasStaleID says whether another machine has taken the Node over, and left its providerID as it was.
func (n *node) hasStaleID() bool { return n.nativeID() != "" && n.nativeID() != n.machine.id }

// noteMaligned notes which of the policy's machines a call now would miss, or show off, although they exist.
func (w *world) noteMaligned(r *checker) {
	for _, n := range w.etcd.nodes {
		if n.pool == r.pool && n.machine.exists() && r.Kind != kindLease {
			sight, state := w.sightOf(r, n)
			// A gap in the list does not hide that a remembered machine's id is missed.
			missedByID := sight == failed && w.remembered(n) == n.machine && (n.machine.noGet > 0 || w.outlook.wrongProject[r.pool] > 0)
			shownOff := sight == seen && state == infra.StateOff
			n.maligned = n.maligned || sight == missing || missedByID || shownOff
		}
	}
}

// noteMissed notes, whenever the operator calls a source, which of the policy's live Nodes it would not be shown.
func (w *world) noteMissed(r *checker) {
	w.noteMaligned(r)
	for _, n := range w.etcd.nodes {
		if n.pool != r.pool || !n.machine.exists() || r.Kind != kindCloud {
			continue
		}
		sight, _ := w.sightOf(r, n)
		n.refuted = n.refuted && sight != seen && !w.hasOtherHeir(n)
		proves := n.renewing && n.IsReady() && r.inFlight == 0 && !n.hasStaleID() && n.SystemUUID == n.machine.uuid &&
			!n.OptOut.Active(w.Now()) && w.Now().Sub(n.Created) > time.Hour
		byKeys, _ := w.cloudSight(r.pool, n)
		n.missedSince = choose(proves && sight == missing, cmp.Or(n.missedSince, w.Now()), time.Time{})
		n.missedByKeysSince = choose(proves && byKeys == missing, cmp.Or(n.missedByKeysSince, w.Now()), time.Time{})
	}
}

// noteLook adds to the Node's run of checks. It is called whenever a pass takes up an answer.
func (w *world) noteLook(uid types.UID, l look) {
	n := w.etcd.node(uid)
	if n == nil || l.sight != missing {
		return
	}
	if len(n.looks) > 0 {
		const longestBackOff = 20 * time.Minute
		switch gap := l.at.Sub(n.looks[len(n.looks)-1].at); {
		case gap == 0:
			n.looks[len(n.looks)-1].heard = w.Now()
			n.looks[len(n.looks)-1].direct = l.direct
			return
		case gap > longestBackOff+2*w.policies[n.pool].window:
			n.looks, n.approved = nil, nil
		}
	}
	l.heard = w.Now()
	n.looks = append(n.looks, l)
}

// noteAnswerFiled ends the run of checks. An answer that was lost in a crash ends nothing, as the operator cannot know of it.
func (w *world) noteAnswerFiled(uid types.UID, l look) {
	n := w.etcd.node(uid)
	if n == nil || l.sight == missing {
		return
	}
	n.looks, n.approved = nil, nil
	if l.sight == seen {
		n.lastSeen, n.seenBy = l.at, w.policies[n.pool].sources
	}
}

// noteWitnessed follows a change of the Ready condition.
func (w *world) noteWitnessed(n *node) {
	const timeToStore = 2 * time.Minute
	witness, changedAt, stamp := w.operator, w.Now(), n.Transition
	if witness == nil {
		return
	}
	w.After(timeToStore, func() {
		if w.operator == witness && n.Transition.Equal(stamp) {
			n.witnessedAt = changedAt
		}
	})
}

// waitsFrom is the earliest time at which a wait for the Node may start.
func (n *node) waitsFrom() time.Time { return latest(n.Since, n.witnessedAt) }

// asDated returns the Node with the times that the operator goes by, which may be later than the truth.
func (w *world) asDated(n *node) *nodes.Node {
	if w.operator == nil {
		return n.Node
	}
	return w.operator.Dated(n.Node)
}

// noteRenewal notes that the Node refutes what its record says.
func (w *world) noteRenewal(n *node) {
	r := w.etcd.record(n.UID)
	if r == nil || r.Status.Confirmations == 0 || len(n.looks) == 0 {
		return
	}
	// A machine that was off may have been started, which refutes nothing.
	if last := n.looks[len(n.looks)-1]; last.byCloud && !last.off {
		n.refuted = true
	}
}

// notePass notes a mass failure that the operator has had the chance to record.
func (o *operator) notePass(uid types.UID) {
	n := o.etcd.node(uid)
	if n == nil {
		return
	}
	if s := o.policies[n.pool]; !s.sources.hasCloud() || n.pool != n.machine.pool || n.nativeID() == "" && s.keysFor(n) == nil {
		n.refuted = false
	}
	if n.seenBy != o.policies[n.pool].sources {
		n.lastSeen = time.Time{}
	}
	switch {
	case o.etcd.record(uid) == nil:
		n.refuted = n.refuted && !o.policies[n.pool].removed
		n.inMassFailure, n.lastSeen = false, time.Time{}
	case !n.inMassFailure && o.inFlight == 0 && !o.engine.Stale() && n.Health == nodes.Silent:
		n.inMassFailure = o.failedWithMany(n, false) || o.failedWithMany(n, true)
	}
}

// failedWithMany looks, the slow and plain way, for a group of failures that holds the Node.
func (w *world) failedWithMany(n *node, inPoolOnly bool) bool {
	const span, percent = 10 * time.Minute, 30
	counts := func(other *node) bool {
		return other.Health != nodes.NeverReported && (!inPoolOnly || other.pool == n.pool)
	}
	since := func(n *node) time.Time { return w.asDated(n).Since }
	for _, first := range w.etcd.nodes {
		if first.IsReady() || !counts(first) || since(first).After(since(n)) || since(n).Sub(since(first)) > span {
			continue
		}
		end, size, readyBefore := since(first).Add(span), 0, 0
		for _, other := range w.etcd.nodes {
			if !counts(other) || !other.IsReady() && since(other).Before(since(first)) {
				continue
			}
			member := !other.IsReady() && !since(other).After(end)
			if member {
				size++
			}
			if member || !other.Created.After(end) || first.Health == nodes.Unhealthy {
				readyBefore++
			}
		}
		if size >= 3 && size*100 > percent*readyBefore {
			return true
		}
	}
	return false
}
