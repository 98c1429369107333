// Package trust asks a policy's sources about NotReady and deleted Nodes, and makes the sources prove that they can see:
// by a witness in each round, by the survey of the Ready Nodes, and by the verdicts that Nodes have refuted.
package trust

import (
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/existence/trust/ready"
	"nodecleanup.dev/node-cleanup/internal/existence/trust/sourceset"
)

// Checker implements existence.Checker. Its Tracker does all that concerns Ready Nodes.
type Checker struct {
	*sourceset.Set
	*ready.Tracker

	// notTakenOver holds the Nodes that ruleOutTakeovers has checked, each with the start of its outage.
	notTakenOver map[types.UID]time.Time
	// witnessesFrom is the next round's firstWitness.
	witnessesFrom atomic.Int64
}

// New returns a Checker that has yet to make its first survey.
func New(config sourceset.Config) *Checker {
	c := &Checker{Set: sourceset.New(config), notTakenOver: map[types.UID]time.Time{}}
	c.Tracker = ready.New(c.Set, c.forgetEndedOutages)
	return c
}

// NotMine is the answer for a Node that none of the sources owns.
func (c *Checker) NotMine() existence.Answer {
	var answer existence.Answer
	for _, source := range c.Sources {
		answer.Sources = append(answer.Sources, v1alpha1.SourceVerdict{Source: source.Name, Verdict: v1alpha1.VerdictNotMine})
	}
	return answer
}
