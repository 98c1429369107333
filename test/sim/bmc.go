package sim

import (
	"context"
	"slices"

	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/infra"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/internal/text"
)

// This file plays the servers' BMCs, as the source redfish reads them. A BMC has a network of its own, which a partition spares.

const kindBMC = "bmc"

// loseBMC makes a server's BMC unreachable.
const loseBMC kind = "lose the BMC"

// bmcs is a source with the role Power.
type bmcs struct{ *world }

func (bmcs) Info() existence.Info { return existence.Info{Role: existence.RolePower, SeesPower: true} }

func (bmcs) Claim(n *nodes.Node) (existence.Claim, bool) {
	return existence.Claim{Key: n.SystemUUID, By: infra.ByUUID, Proof: infra.ByUUID}, true
}

var powerStates = map[infra.State]existence.State{
	infra.StateRunning: existence.StateRunning,
	infra.StateOff:     existence.StateOff,
	infra.StateHalted:  existence.StateExists,
	infra.StateOther:   existence.StateExists,
}

// answeringWith returns the servers whose BMC answers with that UUID. A destroyed server has taken its BMC along.
func (s bmcs) answeringWith(uuid string) (servers []*machine) {
	for _, m := range s.machines {
		if m.uuid == uuid && m.exists() && m.noBMC == 0 {
			servers = append(servers, m)
		}
	}
	return servers
}

// sharesUUID says whether another Node has the Node's UUID, and is not plainly the same server before or after a reinstall.
func sharesUUID(n *nodes.Node, cluster []*nodes.Node) bool {
	return slices.ContainsFunc(cluster, func(other *nodes.Node) bool {
		if other.SystemUUID != n.SystemUUID || other.UID == n.UID {
			return false
		}
		bothReady := n.IsReady() && other.IsReady()
		return bothReady || !slices.Equal(n.Addresses, other.Addresses)
	})
}

func readPower(m *machine, by existence.Key) existence.Observation {
	return existence.Observation{State: powerStates[m.state], By: by, Machine: existence.Seen{ID: m.bmc}, Detail: "its BMC answers"}
}

func noOpinion(why string) existence.Observation {
	return existence.Observation{State: existence.StateNoOpinion, Detail: why}
}

// onlyKeeping lets an Off keep the Node, and lead to no failover or delete.
func onlyKeeping(observation existence.Observation) existence.Observation {
	if observation.State == existence.StateOff {
		observation.State = existence.StateHalted
	}
	return observation
}

// read goes by the remembered BMC, or else by a UUID that one Node and one server have to themselves.
func (s bmcs) read(n *nodes.Node, known *existence.Identity, cluster []*nodes.Node) existence.Observation {
	servers := s.answeringWith(n.SystemUUID)
	isShared := sharesUUID(n, cluster)
	if known == nil {
		if isShared || len(servers) != 1 {
			return noOpinion("no single BMC has its UUID")
		}
		return onlyKeeping(readPower(servers[0], existence.ByUniqueID))
	}
	tied := find(servers, func(m *machine) bool { return m.bmc == known.Machine })
	if tied == nil {
		return noOpinion("its BMC does not answer")
	}
	if isShared {
		return onlyKeeping(readPower(tied, existence.ByRememberedID))
	}
	return readPower(tied, existence.ByRememberedID)
}

func (s bmcs) Observe(_ context.Context, request existence.Request) []existence.Observation {
	observations := make([]existence.Observation, len(request.Subjects))
	for i, subject := range request.Subjects {
		n := subject.Node
		s.traceCall(kindBMC, "Read", n.Name)
		observations[i] = s.read(n, subject.Known, request.Cluster)
		runsOnServer := func(other *nodes.Node) bool { return other.IsReady() && other.SystemUUID == n.SystemUUID }
		other := find(request.Cluster, runsOnServer)
		if other != nil && !n.IsReady() && observations[i].State.IsPresent() {
			observations[i].Machine.OtherNode = other.Name
		}
	}
	return observations
}

func (s bmcs) Identify(_ context.Context, request existence.IdentifyRequest) []existence.Identification {
	identifications := make([]existence.Identification, len(request.Subjects))
	for i, subject := range request.Subjects {
		identifications[i] = s.identify(subject, request.Cluster)
	}
	return identifications
}

// identify proposes the one server that is on, and has the Ready Node's UUID.
func (s bmcs) identify(subject existence.Subject, cluster []*nodes.Node) existence.Identification {
	servers := s.answeringWith(subject.Node.SystemUUID)
	if sharesUUID(subject.Node, cluster) || len(servers) > 1 {
		return objection("its UUID is shared")
	}
	if len(servers) == 0 {
		// An answer by the remembered id keeps a BMC that is down in the memory.
		unseen := noOpinion("no BMC has its UUID")
		unseen.By = existence.ByRememberedID
		return existence.Identification{Observation: unseen}
	}

	m := servers[0]
	isKnown := subject.Known != nil && subject.Known.Machine == m.bmc
	found := existence.Identification{Observation: readPower(m, choose(isKnown, existence.ByRememberedID, existence.ByUniqueID))}
	if m.state == infra.StateOff {
		return objection("its BMC says Off, although the Node is Ready")
	}
	if m.state == infra.StateRunning {
		found.Identity = &existence.Identity{Machine: m.bmc, UUID: text.Digest(m.uuid), PowerOnly: true}
	}
	return found
}

func objection(why string) existence.Identification {
	return existence.Identification{Observation: noOpinion(why), Candidate: existence.Candidate{Objection: why}}
}

// bmcLook weighs what the Node's BMC says now, as the pool's policy does.
func (c *checker) bmcLook(n *nodes.Node) look {
	cluster := c.Nodes()
	known := c.Known(c.memory.Recall(cluster), n)
	state := bmcs{c.world}.read(n, known, cluster).State
	if state == existence.StateNoOpinion {
		return look{}
	}
	s := c.policies[c.pool]
	l := look{at: c.operator.Now(), sight: seen, byBMC: true}
	l.runs = state == existence.StateRunning
	l.voidsRetirement = l.runs
	if state == existence.StateOff && (s.offIsGone || s.failover) {
		l.sight = missing
		l.off = true
		l.hard = s.fastTrack && s.failsOver()
	}
	return l
}

// auditBMC checks that a Node does not go while its BMC answers.
func (w *world) auditBMC(n *node) {
	last := w.operator.weighed[n.UID].truth
	if !last.byBMC || last.succeeded || last.reassigned {
		return
	}
	if !last.off || !w.policies[n.pool].offIsGone {
		w.violate(poweredLoss, "%s was deleted, although its BMC answers", n.Name)
	}
}

// bmcShowsLookalike says whether the BMC of a dead Node's server, or of a clone of that, says On.
func (w *world) bmcShowsLookalike(n *node) bool {
	return w.policies[n.pool].sources == leaseAndBMC && len(bmcs{w}.answeringWith(n.SystemUUID)) > 0
}
