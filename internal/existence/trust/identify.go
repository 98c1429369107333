package trust

import (
	"cmp"
	"context"
	"slices"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/infra"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

const (
	// askWithin bounds the time from a Node's becoming Ready to the question, and so does the grace window.
	askWithin = 2 * time.Minute
	// mostRetries, each after twice the pause, outlast a provider's lag. After that only a survey asks again.
	mostRetries = 4
)

// inquiries are the Ready Nodes whose machine is yet to be remembered.
type inquiries struct {
	byNode map[types.UID]*inquiry
	wanted atomic.Bool
	// No batch is asked for before notBefore. retryAt and pollAt are zero if there is nothing to retry or to confirm.
	notBefore, retryAt, pollAt time.Time
}

// inquiry is what the sources last said of one such Node.
type inquiry struct {
	node *nodes.Node
	// identity is the machine that they found, if any, and why is the reason not to remember it, if there is one.
	identity *existence.Identity
	why      string
	// rival is the other Ready Node that has the machine.
	rival   types.UID
	retries int
	retryAt time.Time
	// change is set while the memory is to change as soon as the Node shows life.
	change *change
}

// known returns what one of the sources has found for the Node, if that counts.
func (c *Checker) known(recall *existence.Recall, node *nodes.Node) *existence.Identity {
	for _, identity := range recall.All(node) {
		ours := identity.Kind == c.Kind && slices.ContainsFunc(c.Sources, func(s NamedSource) bool { return s.Digest == identity.Source })
		if ours && (identity.Machine == "" || recall.Machine(node) != nil) {
			return &identity
		}
	}
	return nil
}

// RequestIdentify implements existence.Checker. It may be called from any goroutine.
func (c *Checker) RequestIdentify() { c.inquiries.wanted.Store(!c.ByHeartbeat()) }

// NextIdentifyStep implements existence.Checker.
func (c *Checker) NextIdentifyStep() time.Time { return earliest(c.nextBatch(), c.inquiries.pollAt) }

func (c *Checker) nextBatch() time.Time {
	in := &c.inquiries
	switch {
	case in.wanted.Load() && in.notBefore.IsZero():
		return c.Now()
	case in.wanted.Load(), !in.retryAt.IsZero() && in.retryAt.Before(in.notBefore):
		return in.notBefore
	}
	return in.retryAt
}

// earliest passes over a zero time.
func earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

// IdentifyStep implements existence.Checker.
func (c *Checker) IdentifyStep(ctx context.Context, pool existence.Pool) {
	if due := c.nextBatch(); !due.IsZero() && !c.Now().Before(due) {
		if c.inquiries.wanted.Swap(false) {
			pool = pool.Current()
		}
		batch, pause := c.dueForIdentifying(pool), min(pool.GraceWindow, askWithin)/2
		if len(batch) == 0 {
			pause /= 10
		}
		c.inquiries.notBefore = c.Now().Add(pause)
		results := c.identify(infra.WithSpareQuota(ctx), pool, batch, time.Time{})
		c.amendSurvey(pool, batch, results)
	}
	if at := c.inquiries.pollAt; !at.IsZero() && !c.Now().Before(at) {
		c.confirmChanges(ctx, pool)
	}
	c.publishTrust()
}

func (c *Checker) dueForIdentifying(pool existence.Pool) (due []*nodes.Node) {
	recall, ready := c.Memory.Recall(pool.Cluster), readyByUID(pool.Cluster)
	for _, node := range pool.Cluster {
		if !node.IsReady() {
			continue
		}
		if last := c.inquiries.byNode[node.UID]; last != nil {
			retry := !last.retryAt.IsZero() && !c.Now().Before(last.retryAt) || last.rival != "" && ready[last.rival] == nil
			if retry || !sameKeys(last.node, node) {
				due = append(due, node)
			}
		} else if known := c.known(recall, node); (known == nil || !known.Checked(node)) && pool.Own(node) && c.Claims(node) {
			due = append(due, node)
		}
	}
	return slices.DeleteFunc(due, func(node *nodes.Node) bool { return !pool.Own(node) })
}

func readyByUID(cluster []*nodes.Node) map[types.UID]*nodes.Node {
	ready := make(map[types.UID]*nodes.Node, len(cluster))
	for _, node := range cluster {
		if node.IsReady() {
			ready[node.UID] = node
		}
	}
	return ready
}

func sameKeys(a, b *nodes.Node) bool {
	return a.Since.Equal(b.Since) && a.ProviderID == b.ProviderID && a.SystemUUID == b.SystemUUID && a.BootID == b.BootID &&
		slices.Equal(a.Addresses, b.Addresses) && slices.Equal(a.Labels, b.Labels)
}

// identify looks Ready Nodes up, and has the memory follow. It returns each source's results, which are NotMine for a Node that it cannot look up.
// surveySince is zero unless the batch is a survey.
func (c *Checker) identify(ctx context.Context, pool existence.Pool, batch []*nodes.Node, surveySince time.Time) [][]result {
	recall, results := c.Memory.Recall(pool.Cluster), make([][]result, len(c.Sources))
	c.eachSource(func(s int) {
		results[s] = make([]result, len(batch))
		query := existence.Query{Identify: true, Recall: recall, At: c.Now(), Survey: !surveySince.IsZero()}
		query.Shares = func(node *nodes.Node) bool { return pool.Shares != nil && pool.Shares(node, c.Sources[s].Digest) }
		var asked []int
		for i, node := range batch {
			claim, mine := c.Sources[s].claim(node)
			results[s][i] = result{claim: claim, Finding: existence.Finding{Verdict: v1alpha1.VerdictNotMine, NoIdentity: claim.Problem}}
			if mine && claim.Problem == "" {
				subject := existence.Subject{Node: node, By: claim.By, Known: c.known(recall, node)}
				if query.Survey {
					// A list from before the Node was Ready may rightly lack its machine.
					subject.ListedSince = slices.MaxFunc([]time.Time{surveySince, node.Created, node.Since}, time.Time.Compare)
				}
				query.Subjects, asked = append(query.Subjects, subject), append(asked, i)
			}
		}
		for i, finding := range c.Sources[s].look(ctx, pool, query) {
			results[s][asked[i]].Finding = finding
			c.liftRefutation(batch[asked[i]], results[s][asked[i]].claim, finding)
		}
	})
	if ctx.Err() == nil {
		c.weighIdentities(pool, recall, batch, results)
	}
	return results
}

func (c *Checker) unidentified() (unidentified []existence.UnidentifiedNode) {
	if !slices.ContainsFunc(c.Sources, func(s NamedSource) bool { return s.Source.Behavior().NamesMachines }) {
		return nil
	}
	for _, inquiry := range c.inquiries.byNode {
		if inquiry.why != "" {
			unidentified = append(unidentified, existence.UnidentifiedNode{Name: inquiry.node.Name, Why: inquiry.why})
		}
	}
	slices.SortFunc(unidentified, func(a, b existence.UnidentifiedNode) int { return cmp.Compare(a.Name, b.Name) })
	return unidentified
}
