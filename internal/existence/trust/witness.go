package trust

import (
	"fmt"
	"slices"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/infra"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/internal/text"
)

// A witness by id or heartbeat can cost a call. One by another key comes free with the list.
const (
	costlyWitnesses = 3
	freeWitnesses   = 50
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

// restsOnMemory says whether a Node that has no id of its own is looked for by the id of its remembered machine.
func restsOnMemory(claim existence.Claim, known *existence.Identity) bool {
	return claim.By != infra.ByID && known != nil && known.Machine != ""
}

// proofKey is the key that the verdict rests on. A witness must be found by the same one.
func proofKey(r result) infra.Keys {
	if restsOnMemory(r.claim, r.known) {
		return infra.ByID
	}
	return r.claim.Proof
}

func (c *Checker) classOf(s int, question existence.Question, r result) witnessClass {
	return witnessClass{
		scope:      r.claim.Scope,
		by:         proofKey(r),
		remembered: restsOnMemory(r.claim, r.known),
		anyPolicy:  r.claim.ScopeInID || c.ByHeartbeat() || c.foundBefore(s, question, r),
	}
}

func (c *Checker) foundBefore(s int, question existence.Question, r result) bool {
	with := c.prior(s, question).FoundWith
	return c.survey.foundBy(s, question.Node.UID) || r.known != nil && r.known.FoundWith == c.Version || with != "" && (with == c.Version || with == c.FormerVersion)
}

// isOwnWitness says whether a remembered machine is missed in the very scope in which it was found.
func (c *Checker) isOwnWitness(s int, node *nodes.Node, r result) bool {
	return r.OfKnown && c.vouchesForItself(s, node, r.known)
}

func (c *Checker) vouchesForItself(s int, node *nodes.Node, known *existence.Identity) bool {
	if known == nil {
		return false
	}
	// The pod's own identity may be another after a restart, and nothing here would show that.
	sameCredential := known.FoundWith == c.Version && (c.Sources[s].HasSecret || c.survey.foundBy(s, node.UID))
	return known.Witness == existence.InAnyCase || known.Witness == existence.SameCredential && sameCredential
}

// witnessesFor says how many Ready Nodes to look up beside a suspect.
func (c *Checker) witnessesFor(s int, question existence.Question, r result) int {
	ownWitness := proofKey(r) == infra.ByID && c.vouchesForItself(s, question.Node, r.known)
	switch {
	case question.Deleted, ownWitness && !question.Direct:
		return 0
	case ownWitness:
		// The survey has found all the others. This one shows a source that has gone blind since.
		return 1
	case proofKey(r) == infra.ByID, c.ByHeartbeat():
		return costlyWitnesses
	}
	return freeWitnesses
}

// witnessStride moves the choice of witnesses far away from one that failed. In a rolling replacement its
// neighbours die next, and each would bring on a survey that keeps every Node waiting. It is a prime.
const witnessStride = 7919

// addWitnesses adds a class's witnesses to the query, and returns their places in it.
// Those that the last survey found come first.
func (c *Checker) addWitnesses(s int, pool existence.Pool, class witnessClass, wanted int, query *existence.Query) []int {
	var proven, untried []existence.Subject
	start := int(c.witnessesFrom.Load())
	for i := range pool.Cluster {
		node := pool.Cluster[(start+i)%len(pool.Cluster)]
		found := c.survey.foundBy(s, node.UID)
		if !node.IsReady() || (!found && len(untried) == wanted) {
			continue
		}
		witness, ok := c.asWitness(s, pool, query.Recall, class, node)
		if !ok {
			continue
		}
		if !found {
			untried = append(untried, witness)
			continue
		}
		proven = append(proven, witness)
		if len(proven) == wanted {
			break
		}
	}
	var places []int
	for _, witness := range append(proven, untried[:min(len(untried), wanted-len(proven))]...) {
		places = append(places, len(query.Subjects))
		query.Subjects = append(query.Subjects, witness)
	}
	return places
}

// asWitness returns how to look a Ready Node up by the class's key. It is false if the Node cannot speak for that class.
func (c *Checker) asWitness(s int, pool existence.Pool, recall *existence.Recall, class witnessClass, node *nodes.Node) (existence.Subject, bool) {
	if !class.anyPolicy && !pool.Own(node) {
		return existence.Subject{}, false
	}
	claim, mine := c.Sources[s].claim(node)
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
	known := c.known(recall, node)
	if !class.remembered || !restsOnMemory(claim, known) || known.Source != c.Sources[s].Digest {
		return existence.Subject{}, false
	}
	return existence.Subject{Node: node, By: claim.By, Known: known}, true
}

// witnessesAmong names a witness for each class that has one.
func (c *Checker) witnessesAmong(s int, added map[witnessClass][]int, query existence.Query, findings []existence.Finding) map[witnessClass]string {
	witnesses := map[witnessClass]string{}
	for class, places := range added {
		for _, i := range places {
			subject, finding := query.Subjects[i], findings[i]
			foundByName := subject.Known != nil && !finding.OfKnown
			if finding.Sighted && !foundByName && witnesses[class] == "" {
				witnesses[class] = subject.Node.Name
			}
			if c.contradictsSurvey(s, subject, finding) {
				c.RequestSurvey()
				c.witnessesFrom.Add(witnessStride)
			}
		}
	}
	return witnesses
}

func (c *Checker) contradictsSurvey(s int, subject existence.Subject, finding existence.Finding) bool {
	// By another key than the survey's, a Node may well be found or missed in spite of the survey.
	claim, _ := c.Sources[s].claim(subject.Node)
	if claim.By != subject.By {
		return false
	}
	uid := subject.Node.UID
	withoutMemory := subject.Known == nil
	if finding.Verdict == v1alpha1.VerdictGone {
		return c.survey.foundBy(s, uid) && (!withoutMemory || !slices.Contains(c.survey.onlyByID, subject.Node.Name))
	}
	if !finding.Exists() {
		return false
	}
	if miss := c.survey.missed[uid]; miss != nil {
		return !withoutMemory || !miss.byMemory
	}
	return c.survey.unread[uid]
}

func proofWords(r result) string {
	if restsOnMemory(r.claim, r.known) {
		return "the id of its remembered machine"
	}
	return r.claim.Proof.String()
}

// doubts says why a source's absence cannot be trusted yet.
func (c *Checker) doubts(s int, node *nodes.Node, r result) []v1alpha1.Doubt {
	var doubts []v1alpha1.Doubt
	doubt := func(reason v1alpha1.Reason, format string, args ...any) {
		doubts = append(doubts, v1alpha1.Doubt{Reason: reason, Message: fmt.Sprintf(format, args...)})
	}
	trust, name := c.Trust(), c.Sources[s].Name
	if len(trust.Blind) > 0 {
		doubt(v1alpha1.ReasonSourceBlind, "%s", trust.BlindMessage(c.Kind))
	} else if len(c.survey.onlyByID) > 0 && !r.OfKnown && r.claim.By != infra.ByID {
		doubt(v1alpha1.ReasonSourceBlind, "%s finds %s only by its remembered machine, and not by %s, so a miss by that proves nothing", c.Kind, text.List(c.survey.onlyByID, 3), r.claim.By)
	}
	switch failure := c.survey.failureIn(r.claim.Scope); {
	case r.witness == "" && c.ByHeartbeat():
		doubt(v1alpha1.ReasonUnwitnessed, "no other Node renews its Lease, so the fault may be the control plane's")
	case r.witness == "" && !c.isOwnWitness(s, node, r):
		doubt(v1alpha1.ReasonUnwitnessed, "%s found no Ready Node by %s in the same scope, so it may be looking in the wrong place", name, proofWords(r))
	case failure != "":
		doubt(v1alpha1.ReasonUnwitnessed, "%s could not look up every Ready Node: %s", name, failure)
	}
	if len(trust.Pending) > 0 {
		doubt(v1alpha1.ReasonSurveyPending, "%s", trust.PendingMessage(c.Kind))
	}
	return doubts
}
