package sim

import (
	"slices"
	"time"

	"nodecleanup.dev/node-cleanup/internal/infra"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// look is one check of a Node, worked out from the truth and not from the product's verdicts.
type look struct {
	// at is when the first call began, and heard when the operator took the answer in.
	at, heard time.Time
	sight     sight
	// direct is true if the operator asked for the surest read.
	direct  bool
	byCloud bool
	// off is true if the cloud showed the machine powered off, and the policy acts on that.
	off bool
	// hard is true if the policy's fast track may take what the cloud showed.
	hard bool
	// superseded is true if the cloud showed the machine, which now backs another Node.
	superseded bool
	// succeeded is true if the cluster itself showed that the machine has booted under another Node, which needs no source.
	succeeded bool
	// runs is true if a source showed the machine in a state in which it may run, and voidsRetirement if that source is no cache.
	runs, voidsRetirement bool
	// retired is true if the check rests on a person's word.
	retired bool
	// reassigned is true if the cluster showed the machine under another Node, with no boot in between.
	reassigned bool
	// byBMC is true if the Node's BMC answered.
	byBMC bool
	// reply is what the Node's own host made of a probe.
	reply reply
	// unwitnessed is true if the strongest source showed no Ready Node either.
	unwitnessed bool
	// remembered is true if the cloud was asked for a remembered machine.
	remembered bool
	// ownWitness is true if the cloud was asked in the scope that once showed the remembered machine.
	ownWitness bool
}

// with combines what two kinds of source have shown in one check. The details are those of the stronger source, a cloud or a BMC.
func (l look) with(other look) look {
	if other.sight == notAsked {
		return l
	}
	if l.sight == notAsked {
		return other
	}
	combined := l
	weaker := other
	if other.byCloud || other.byBMC {
		combined = other
		weaker = l
	}
	combined.at = earliest(l.at, other.at)
	combined.sight = max(l.sight, other.sight)
	combined.runs = l.runs || other.runs
	if weaker.sight == seen && (l.hard || other.hard) {
		// The member list keeps a dead machine for some minutes, and the fast track need not wait for that.
		combined.sight = missing
	}
	return combined
}

// series is a run of checks of one Node that showed no machine, the oldest first.
type series []look

func (s series) last() look { return s[len(s)-1] }

// confirms says whether the series has that many checks, across that long a window.
func (s series) confirms(checks int, window time.Duration) bool {
	return len(s) >= checks && s.last().at.Sub(s[0].at) >= window
}

// observe works out what a round that begins now shows of a Node.
func (w *world) observe(c *checker, summary *nodes.Node) look {
	n := w.etcd.node(summary.UID)
	if n == nil {
		return look{}
	}
	if c.Kind == kindBMC {
		return c.bmcLook(summary)
	}
	sight, state := w.sightOf(c, n)
	l := look{at: w.Now(), sight: sight, reply: c.replyOf(n)}
	if c.Kind == kindCloud {
		l = w.cloudLook(c.pool, n, sight, state)
		w.noteCloudSight(n, sight)
	}
	mayRun := state == infra.StateRunning || state == infra.StateOther
	l.runs = l.sight == seen && mayRun
	l.voidsRetirement = l.runs && l.byCloud
	if l.sight != missing || !n.machine.exists() {
		return l
	}

	// The source is wrong about a machine that exists, or the policy counts that machine as gone.
	n.maligned = true
	if l.byCloud && n.hasStaleID() && w.mayOverlookTakeover(c.pool, n) {
		n.unlisted = true
	}
	l.unwitnessed = !w.policies[c.pool].optionalWitness && !w.showsWitness(c, n)
	return l
}

// cloudLook weighs what the cloud shows as the pool's policy does.
func (w *world) cloudLook(pool int, n *node, sight sight, state infra.State) look {
	s := w.policies[pool]
	l := look{at: w.Now(), sight: sight, byCloud: true}
	if known := w.remembered(n); known != nil {
		l.remembered = true
		l.ownWitness = w.vouchesForItself(known, pool)
	}
	if sight == seen {
		// A failover needs the machine's id, as a match by name or address may be another machine.
		askedByID := n.nativeID() != "" || l.remembered
		actsOnOff := s.offIsGone || (s.failover && askedByID)
		l.off = state == infra.StateOff && actsOnOff
		l.superseded = w.isSuperseded(n)
	}
	if l.off || l.superseded {
		l.sight = missing
	}
	l.hard = s.fastTrack && w.isHardEvidence(s, n, l)
	return l
}

// isSuperseded says whether the machine that the cloud shows for the Node backs a Node of another name.
func (w *world) isSuperseded(n *node) bool {
	own := n.machine
	return w.anyMachine(func(m *machine) bool {
		if m.nodeName == n.Name {
			return false
		}
		if m == own {
			return true
		}
		// A cloud that lags shows the destroyed machine in place of its heir.
		isHeir := m.id == own.id || m.name == own.name
		return isHeir && !own.exists()
	})
}

// isHardEvidence says whether a look at the cloud is good enough for a fast track.
func (w *world) isHardEvidence(s settings, n *node, l look) bool {
	switch {
	case l.sight != missing:
		return false
	case l.off:
		return s.failsOver()
	case l.remembered:
		return true
	}
	return w.mayShowTombstone(n)
}

// mayShowTombstone says whether the cloud may show the Node's machine as destroyed, or may show that of another machine with the Node's keys.
func (w *world) mayShowTombstone(n *node) bool {
	if n.hasStaleID() {
		return true
	}
	if w.ids == uniqueIDs {
		return !n.machine.exists()
	}
	return w.hasOtherHeir(n)
}

// mayOverlookTakeover says whether the cloud's list gives the operator no way to find the machine that has taken the Node over.
func (w *world) mayOverlookTakeover(pool int, n *node) bool {
	m := n.machine
	_, onFile := w.shownState(m)
	if !onFile || m.noList > 0 {
		return true
	}
	if w.outlook.wrongProject[pool] > 0 || w.outlook.zoneDown(m.id) {
		return true
	}
	if m.renamed > 0 && !w.knowsUUIDs() {
		return true
	}
	// If no operator saw the Node fail and both other clocks were behind, the machine seems to have come too late.
	return m.created.After(n.waitsFrom())
}

// showsWitness says whether the source finds, or may seem to find, one of the Nodes that the operator takes for Ready.
func (w *world) showsWitness(c *checker, suspect *node) bool {
	return slices.ContainsFunc(c.Nodes(), func(cached *nodes.Node) bool {
		if !cached.IsReady() {
			return false
		}
		witness := w.etcd.node(cached.UID)
		if witness == nil || c.Kind == kindLease {
			return true
		}
		if sight, _ := w.sightOf(c, witness); sight == seen {
			return true
		}
		return w.mayPassForWitness(c, witness, suspect)
	})
}

// mayPassForWitness says whether the source may find a machine for a Ready Node although sightOf does not.
// Only a cloud can do that: by taking another machine for the Node's, or by going by the suspect's keys.
func (w *world) mayPassForWitness(c *checker, witness, suspect *node) bool {
	if c.Kind != kindCloud || w.outlook.wrongProject[c.pool] > 0 {
		return false
	}
	witnessHasID := witness.nativeID() != ""
	suspectHasID := suspect.nativeID() != ""
	return witness.abandoned() || witness.hasStaleID() || witnessHasID != suspectHasID
}
