package outlook

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/lifecycle"
	"nodecleanup.dev/node-cleanup/internal/text"
)

// sameMoment is how close the times of a Step's Nodes may lie, and still be told as one.
const sameMoment = time.Minute

// Step is what happens next to some of a Group's Nodes.
type Step struct {
	Fate lifecycle.Fate `json:"fate"`
	// First and Last are the soonest times for the first and the last of the Nodes. They are zero for Nodes that stay.
	First time.Time       `json:"first,omitzero"`
	Last  time.Time       `json:"last,omitzero"`
	Holds []v1alpha1.Hold `json:"holds,omitempty"`
	Nodes []string        `json:"nodes"`

	// like stands for all of the Nodes.
	like Node
	// queued is true if the rate limit sets Last.
	queued bool
}

// stepKey holds all that a Step says of its Nodes, but the times.
type stepKey struct {
	fate           lifecycle.Fate
	begun, assumed bool
	holds, state   string
}

func keyOf(node Node) stepKey {
	key := stepKey{fate: node.Fate, begun: node.Begun, assumed: node.Assumed}
	switch node.Fate {
	case lifecycle.Held:
		key.holds = text.Join(node.Holds)
		key.state = heldState(node, isPlural)
	case lifecycle.Kept:
		key.state = whyKept(node, isPlural)
	default:
		// All Nodes of one queue share a Step, whether or not the rate limit has come to hold them yet.
		key.holds = text.Join(delays(node))
	}
	return key
}

func delays(node Node) []v1alpha1.Hold {
	return slices.DeleteFunc(slices.Clone(node.Holds), func(hold v1alpha1.Hold) bool { return hold == v1alpha1.HoldRateLimited })
}

// stepsOf returns the soonest steps first, then the held Nodes, and then the kept ones.
func stepsOf(members []Node) []Step {
	var steps []Step
	indexByKey := map[stepKey]int{}
	for _, node := range members {
		key := keyOf(node)
		if _, known := indexByKey[key]; !known {
			indexByKey[key] = len(steps)
			steps = append(steps, Step{Fate: node.Fate, Holds: node.Holds, like: node})
		}
		steps[indexByKey[key]].add(node)
	}
	slices.SortStableFunc(steps, func(a, b Step) int { return cmp.Or(cmp.Compare(a.rank(), b.rank()), a.First.Compare(b.First)) })
	return steps
}

func (s *Step) add(node Node) {
	s.Nodes = append(s.Nodes, node.Name)
	s.First = existence.Earliest(s.First, node.At)
	s.Last = slices.MaxFunc([]time.Time{s.Last, node.At, node.LastTurn}, time.Time.Compare)
	s.queued = s.queued || !node.LastTurn.IsZero()
}

func (s Step) rank() int {
	return slices.Index([]lifecycle.Fate{lifecycle.Held, lifecycle.Kept}, s.Fate)
}

// number is the grammatical number of a sentence's subject.
type number bool

const isPlural number = true

func (n number) pick(singular, plural string) string {
	if n == isPlural {
		return plural
	}
	return singular
}

// Describe says what happens to the Nodes, with no full stop. when words a time.
func (s Step) Describe(when func(time.Time) string) string {
	n := number(len(s.Nodes) > 1)
	var predicate string
	switch {
	case s.Fate == lifecycle.Kept:
		predicate = n.pick("is", "are") + " kept, as " + whyKept(s.like, n)
	case s.Fate == lifecycle.Held:
		predicate = fmt.Sprintf(heldState(s.like, n), text.Join(s.Holds))
	case s.like.Begun && s.Fate == lifecycle.Deleted:
		predicate = n.pick("is", "are") + " being drained and deleted"
	case s.like.Begun:
		predicate = n.pick("is failed over until its machine starts", "are failed over until their machines start")
	default:
		predicate = "will be " + s.Fate.Words() + " " + s.describeTimes(when)
	}
	return fmt.Sprintf("%d %s%s", len(s.Nodes), predicate, s.describeAssumption(n, when))
}

func (s Step) describeTimes(when func(time.Time) string) string {
	switch {
	case s.queued:
		return fmt.Sprintf("from %s to %s, at the pace of deletionsPerHour", when(s.First), when(s.Last))
	case s.Last.Sub(s.First) > sameMoment:
		return fmt.Sprintf("from %s to %s", when(s.First), when(s.Last))
	}
	return "at " + when(s.First)
}

func (s Step) describeAssumption(n number, when func(time.Time) string) string {
	if !s.like.Assumed {
		return ""
	}
	assumption := n.pick(" if its machine is gone", " if their machines are gone")
	if !s.like.IfTerminated.IsZero() {
		assumption += fmt.Sprintf(", or at %s if the provider lists %s as terminated", when(s.like.IfTerminated), n.pick("it", "them"))
	}
	return assumption
}

// heldState is a format that takes the names of the holds.
func heldState(node Node, n number) string {
	switch {
	case node.Phase != v1alpha1.PhaseHeld:
		return "will be held by %s"
	case node.WaitsForAPerson:
		return n.pick("is held by %s, and waits for a person", "are held by %s, and wait for a person")
	}
	return n.pick("is", "are") + " held by %s"
}

func whyKept(node Node, n number) string {
	switch {
	case node.Policy == "":
		return "no known policy selects " + n.pick("it", "them")
	case node.Reason == v1alpha1.ReasonFinalizerPending:
		return "a finalizer holds " + n.pick("it", "them") + " after someone else's delete"
	case node.Machine == lifecycle.MachineNotAsked && !node.Summary.IsSilent():
		return n.pick("its kubelet reports", "their kubelets report") + " NotReady"
	case node.Machine == lifecycle.MachineNotAsked:
		return "no source can show that a machine is gone"
	case node.Machine == lifecycle.MachineUnknown:
		return fmt.Sprintf("no source can tell (%s)", node.Reason)
	}
	return n.pick("its machine is ", "their machines are ") + string(node.Machine)
}
