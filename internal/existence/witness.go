package existence

import (
	"fmt"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// A witness by id or heartbeat can cost a call. One by another key comes free with the list.
const (
	costlyWitnesses = 3
	freeWitnesses   = 50
)

// witnessClass groups the suspects that the same witnesses can speak for.
type witnessClass struct {
	scope string
	by    Keys
	// anyPolicy lets another policy's Node serve.
	anyPolicy bool
}

func (p *Panel) classOf(m int, question Question, claim Claim) witnessClass {
	return witnessClass{scope: claim.Scope, by: claim.Proof, anyPolicy: claim.ScopeInID || p.ByHeartbeat() || p.foundBefore(m, question)}
}

func (p *Panel) foundBefore(m int, question Question) bool {
	return p.survey.foundBy(m, question.Node.UID) || p.prior(m, question).FoundWith == p.Version
}

// summon adds a class's witnesses to the query, and returns their places in it.
// Those that the last survey found come first.
func (p *Panel) summon(m int, roster Roster, class witnessClass, query *Query) []int {
	wanted := freeWitnesses
	if class.by == ByID || p.ByHeartbeat() {
		wanted = costlyWitnesses
	}
	var proven, untried []*nodes.Node
	for _, node := range roster.Cluster {
		found := p.survey.foundBy(m, node.UID)
		if !node.IsReady() || !found && len(untried) == wanted || !p.mayWitness(m, roster, class, node) {
			continue
		}
		if !found {
			untried = append(untried, node)
		} else if proven = append(proven, node); len(proven) == wanted {
			break
		}
	}
	places := []int{}
	for _, node := range append(proven, untried[:min(len(untried), wanted-len(proven))]...) {
		places = append(places, len(query.Subjects))
		query.Subjects = append(query.Subjects, Subject{Node: node, By: class.by})
	}
	return places
}

func (p *Panel) mayWitness(m int, roster Roster, class witnessClass, node *nodes.Node) bool {
	if !class.anyPolicy && !roster.Own(node) {
		return false
	}
	claim, mine := p.members[m].Source.Claim(node)
	return mine && claim.Problem == "" && (class.scope == "" || claim.Scope == class.scope) && (class.by != ByID || claim.By == ByID)
}

// witnessesAmong names a witness for each class that has one.
func (p *Panel) witnessesAmong(m int, summoned map[witnessClass][]int, query Query, findings []Finding) map[witnessClass]string {
	witnesses := map[witnessClass]string{}
	for class, places := range summoned {
		for _, i := range places {
			node, finding := query.Subjects[i].Node, findings[i]
			if finding.Sighted && witnesses[class] == "" {
				witnesses[class] = node.Name
			}
			if p.contradictsSurvey(m, query.Subjects[i], finding) {
				p.RequestSurvey()
			}
		}
	}
	return witnesses
}

func (p *Panel) contradictsSurvey(m int, subject Subject, finding Finding) bool {
	// By another key than its own, a Node may well be found or missed in spite of the survey.
	if claim, _ := p.members[m].Source.Claim(subject.Node); claim.By != subject.By {
		return false
	}
	uid := subject.Node.UID
	return finding.Verdict == v1alpha1.VerdictGone && p.survey.foundBy(m, uid) || finding.Exists() && (p.survey.missed[uid] != nil || p.survey.unread[uid])
}

// doubts says why a source's absence cannot be trusted yet.
func (p *Panel) doubts(m int, t testimony) []v1alpha1.Doubt {
	var doubts []v1alpha1.Doubt
	doubt := func(reason v1alpha1.Reason, format string, args ...any) {
		doubts = append(doubts, v1alpha1.Doubt{Reason: reason, Message: fmt.Sprintf(format, args...)})
	}
	trust, name := p.Trust(), p.members[m].Name
	if len(trust.Blind) > 0 {
		doubt(v1alpha1.ReasonSourceBlind, "%s", trust.BlindMessage(p.Kind))
	}
	switch failure := p.survey.failureIn(t.claim.Scope); {
	case t.witness == "" && p.ByHeartbeat():
		doubt(v1alpha1.ReasonUnwitnessed, "no other Node renews its Lease, so the fault may be the control plane's")
	case t.witness == "":
		doubt(v1alpha1.ReasonUnwitnessed, "%s found no Ready Node by %s in the same scope, so it may be looking in the wrong place", name, t.claim.Proof)
	case failure != "":
		doubt(v1alpha1.ReasonUnwitnessed, "%s could not look up every Ready Node: %s", name, failure)
	}
	if len(trust.Pending) > 0 {
		doubt(v1alpha1.ReasonSurveyPending, "%s", trust.PendingMessage(p.Kind))
	}
	return doubts
}
