package trust

import (
	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/existence/trust/sourceset"
	"nodecleanup.dev/node-cleanup/internal/infra"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// A witness is a Ready Node that a source finds in the very call in which it misses a suspect.

const (
	// costlyWitnesses is how many are asked for by id or heartbeat, where each can cost a call.
	costlyWitnesses = 3
	// freeWitnesses is how many are asked for by another key, where they come with the list.
	freeWitnesses = 50
	// witnessStride moves the choice of witnesses far away from one that failed. In a rolling replacement its
	// neighbours die next, and each would bring on a survey that keeps every Node waiting. It is a prime.
	witnessStride = 7919
)

// witnessClass groups the suspects that the same witnesses can speak for.
type witnessClass struct {
	scope string
	by    infra.Keys
	// remembered is true if the id is that of a remembered machine, so that another remembered machine can be the witness.
	remembered bool
	// anyPolicy lets another policy's Node serve.
	anyPolicy bool
}

// panel is the witnesses of one class: the subjects of a request from first up to end.
type panel struct {
	class      witnessClass
	first, end int
}

// proofKey is the key that the verdict rests on. A witness must be found by the same one.
func (r *report) proofKey() infra.Keys {
	if restsOnMemory(r.claim, r.known) {
		return infra.ByID
	}
	return r.claim.Proof
}

func (r *round) classOf(report *report) witnessClass {
	return witnessClass{
		scope:      report.claim.Scope,
		by:         report.proofKey(),
		remembered: restsOnMemory(report.claim, report.known),
		anyPolicy:  report.claim.ScopeInID || r.ByHeartbeat() || r.foundBefore(report),
	}
}

// foundBefore says whether the source has found this Node's machine with its present settings and credential.
func (r *round) foundBefore(report *report) bool {
	if r.FoundBy(report.source, report.question.Node.UID) {
		return true
	}
	if report.known != nil && report.known.FoundWith == r.Version {
		return true
	}
	with := report.prior().FoundWith
	return with != "" && (with == r.Version || with == r.FormerVersion)
}

// vouchesForItself says whether the remembered machine is looked for in the very scope in which it was found.
func (r *round) vouchesForItself(report *report) bool {
	known := report.known
	if known == nil {
		return false
	}
	if known.Witness == existence.InAnyCase {
		return true
	}
	if known.Witness != existence.SameCredential || known.FoundWith != r.Version {
		return false
	}
	// The pod's own identity may be another after a restart, and nothing here would show that.
	return report.source.HasSecret || r.FoundBy(report.source, report.question.Node.UID)
}

// witnessesFor says how many Ready Nodes to look up beside a suspect.
func (r *round) witnessesFor(report *report) int {
	byID := report.proofKey() == infra.ByID
	ownWitness := byID && r.vouchesForItself(report)
	switch {
	case !report.question.NeedsProof(), r.ReadsOnlyPower():
		return 0
	case ownWitness && report.question.Direct:
		// The survey has found all the others. One witness shows a source that has gone blind since.
		return 1
	case ownWitness:
		return 0
	case byID, r.ByHeartbeat():
		return costlyWitnesses
	}
	return freeWitnesses
}

// addWitnesses adds a panel to the request for each class of the suspects that are asked about.
func (r *round) addWitnesses(source *sourceset.Source, asked []*report, request *existence.Request) []panel {
	var panels []panel
	wanted := map[witnessClass]int{}
	for _, report := range asked {
		class := r.classOf(report)
		count := r.witnessesFor(report)
		if count > 0 && wanted[class] == 0 {
			panels = append(panels, panel{class: class})
		}
		wanted[class] = max(wanted[class], count)
	}
	for i := range panels {
		panel := &panels[i]
		panel.first = len(request.Subjects)
		request.Subjects = append(request.Subjects, r.chooseWitnesses(source, panel.class, wanted[panel.class])...)
		panel.end = len(request.Subjects)
	}
	return panels
}

// chooseWitnesses prefers the Nodes that the last survey found.
func (r *round) chooseWitnesses(source *sourceset.Source, class witnessClass, wanted int) []existence.Subject {
	var proven, untried []existence.Subject
	cluster := r.pool.Cluster
	for i := 0; i < len(cluster) && len(proven) < wanted; i++ {
		node := cluster[(r.firstWitness+i)%len(cluster)]
		found := r.FoundBy(source, node.UID)
		if !node.IsReady() || (!found && len(untried) == wanted) {
			continue
		}
		witness, ok := r.asWitness(source, class, node)
		if !ok {
			continue
		}
		if found {
			proven = append(proven, witness)
		} else {
			untried = append(untried, witness)
		}
	}
	lacking := min(len(untried), wanted-len(proven))
	return append(proven, untried[:lacking]...)
}

// asWitness returns how to look a Ready Node up by the class's key. It is false if the Node cannot speak for that class.
func (r *round) asWitness(source *sourceset.Source, class witnessClass, node *nodes.Node) (existence.Subject, bool) {
	if !class.anyPolicy && !r.pool.Own(node) {
		return existence.Subject{}, false
	}
	claim, mine := source.Claim(node)
	if !mine || claim.Problem != "" {
		return existence.Subject{}, false
	}
	if class.scope != "" && claim.Scope != class.scope {
		return existence.Subject{}, false
	}
	if class.by != infra.ByID || claim.By == infra.ByID {
		return existence.Subject{Node: node, By: class.by}, true
	}
	// The Node has no id of its own, so only that of its remembered machine will do.
	known := r.Known(r.recall, node)
	if !class.remembered || !restsOnMemory(claim, known) || known.Source != source.Digest {
		return existence.Subject{}, false
	}
	return existence.Subject{Node: node, By: claim.By, Known: known}, true
}

// hearWitnesses names a witness for each class that has one. A witness that contradicts the survey brings on the next.
func (r *round) hearWitnesses(source *sourceset.Source, panels []panel, subjects []existence.Subject, findings []existence.Finding) map[witnessClass]string {
	witnesses := map[witnessClass]string{}
	for _, panel := range panels {
		for i := panel.first; i < panel.end; i++ {
			if witnesses[panel.class] == "" && testifies(subjects[i], findings[i]) {
				witnesses[panel.class] = subjects[i].Node.Name
			}
			if r.contradictsSurvey(source, subjects[i], findings[i]) {
				r.RequestSurvey()
				r.witnessesFrom.Add(witnessStride)
			}
		}
	}
	return witnesses
}

// testifies is false for a witness that was asked for by its remembered machine, and found only by its name.
func testifies(witness existence.Subject, finding existence.Finding) bool {
	if witness.Known != nil && finding.By != existence.ByRememberedID {
		return false
	}
	return finding.ProvesSight()
}

func (r *round) contradictsSurvey(source *sourceset.Source, witness existence.Subject, finding existence.Finding) bool {
	// By another key than the survey's, a Node may well be found or missed in spite of the survey.
	claim, _ := source.Claim(witness.Node)
	return claim.By == witness.By && r.Contradicts(source, witness, finding)
}
