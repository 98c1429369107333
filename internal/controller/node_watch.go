package controller

import (
	"context"
	"slices"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/fleet"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

const (
	// nodeWorkers wait on the API server only, never on a source. Fewer leave it idle in a large sweep.
	nodeWorkers   = 48
	nodeNameField = "spec.nodeName"
)

type (
	record    = v1alpha1.NodeCleanup
	nodeQueue = workqueue.TypedRateLimitingInterface[nodeKey]
)

func keyOfRecord(r *record) nodeKey { return nodeKey{r.Spec.NodeName, r.Spec.NodeUID} }

func (o *operator) setUpNodeController(ctx context.Context, mgr manager.Manager) error {
	err := mgr.GetFieldIndexer().IndexField(ctx, &record{}, nodeNameField, func(object client.Object) []string {
		return []string{object.(*record).Spec.NodeName}
	})
	if err != nil {
		return err
	}
	c, err := controller.NewTyped("node", mgr, controller.TypedOptions[nodeKey]{
		Reconciler:              reconcile.TypedFunc[nodeKey](o.reconcileNode),
		MaxConcurrentReconciles: nodeWorkers,
		RateLimiter:             workqueue.NewTypedItemExponentialFailureRateLimiter[nodeKey](50*time.Millisecond, 15*time.Second),
		LogConstructor: func(key *nodeKey) logr.Logger {
			if key == nil {
				return o.log.WithValues("controller", "node")
			}
			return o.log.WithValues("node", key.Name)
		},
	})
	if err != nil {
		return err
	}
	if err := c.Watch(&o.nodeQueue); err != nil {
		return err
	}
	return c.Watch(source.TypedKind(mgr.GetCache(), &record{}, handler.TypedFuncs[*record, nodeKey]{
		CreateFunc: func(_ context.Context, e event.TypedCreateEvent[*record], queue nodeQueue) {
			o.recordSeen(keyOfRecord(e.Object))
			queue.Add(keyOfRecord(e.Object))
		},
		UpdateFunc: func(_ context.Context, e event.TypedUpdateEvent[*record], queue nodeQueue) {
			o.recordSeen(keyOfRecord(e.ObjectNew))
			if o.recordChanged(e.ObjectOld, e.ObjectNew) {
				queue.Add(keyOfRecord(e.ObjectNew))
			}
		},
		DeleteFunc: func(_ context.Context, e event.TypedDeleteEvent[*record], queue nodeQueue) {
			o.memos.with(keyOfRecord(e.Object), func(m *memo) { m.noteDeletion(e.Object) })
			o.touch()
			queue.Add(keyOfRecord(e.Object))
		},
	}))
}

// recordSeen lets go of our own copy of a record once the cache has caught up with it.
func (o *operator) recordSeen(key nodeKey) {
	if o.hasStarted() {
		o.memos.with(key, func(m *memo) { m.freshest(o.cachedRecord(key)) })
	}
}

// recordChanged says whether the change calls for a pass. Our own status writes do not.
func (o *operator) recordChanged(old, current *record) bool {
	if old.Status.Phase != current.Status.Phase {
		o.touch()
		// The restore command writes this too, so it is announced from here.
		if current.Status.Phase == v1alpha1.PhaseRestored {
			o.announceRestore(current)
			return true
		}
	}
	return old.Generation != current.Generation
}

// nodeChanged lets the heartbeats of healthy Nodes pass at no cost.
func (o *operator) nodeChanged(change fleet.Change) {
	old, node := change.Old, change.New
	switch {
	case node == nil:
		o.store.Memory.Drop(old.UID)
		o.memos.with(keyOf(old), func(m *memo) { m.departed = old })
		o.nodeQueue.add(keyOf(old))
		o.clusterChanged(old.IsReady() || old.ControlPlane)
		return
	case old == nil:
		o.enqueueNamesakes(node)
		o.clusterChanged(!node.IsReady())
	case old.Health != node.Health, !old.Since.Equal(node.Since), old.ScalingDown != node.ScalingDown, old.Terminating != node.Terminating,
		old.ProviderID != node.ProviderID, !slices.Equal(old.Labels, node.Labels):
		o.clusterChanged(!node.IsReady() || old.IsReady())
	}

	replaced := old != nil && old.SystemUUID != "" && old.SystemUUID != node.SystemUUID
	if replaced {
		o.memos.with(keyOf(node), func(m *memo) { m.replaced = true })
	}
	if replaced || needsPasses(node) || old != nil && !old.IsReady() {
		o.nodeQueue.add(keyOf(node))
	}
	if o.deservesSurvey(old, node) {
		if p := o.poolOf(node); p != nil {
			p.requestSurvey()
		}
	}
}

func needsPasses(node *nodes.Node) bool { return !node.IsReady() || node.Marks != nodes.Marks{} }

// deservesSurvey says whether a Ready Node has something to prove to its sources: that
// it is back after a verdict against it, that its new id is right, or that they can see at all.
func (o *operator) deservesSurvey(old, node *nodes.Node) bool {
	if !node.IsReady() || !o.hasStarted() {
		return false
	}
	if old != nil && old.IsReady() {
		return old.ProviderID != node.ProviderID && o.store.Memory.Knows(node.UID)
	}
	p := o.poolOf(node)
	return node.RestoredFrom != "" || o.store.Memory.Knows(node.UID) || p != nil && p.lacksWitness(node)
}

func (o *operator) clusterChanged(unsafe bool) {
	o.standing.outdate(unsafe)
	o.touch()
}

func (o *operator) poolOf(node *nodes.Node) *pool {
	set := o.pools.current()
	if p, _ := set.policies.Governing(node); p != nil {
		return set.byName[p.Name]
	}
	return nil
}

// enqueueNamesakes tells the records of earlier Nodes that their name is in use again.
func (o *operator) enqueueNamesakes(node *nodes.Node) {
	if !o.hasStarted() {
		return
	}
	history, _ := o.history(o.life, node.Name) // A cache fails only while the operator stops.
	for i := range history {
		o.nodeQueue.add(keyOfRecord(&history[i]))
	}
}

func (o *operator) history(ctx context.Context, nodeName string) ([]record, error) {
	var records v1alpha1.NodeCleanupList
	err := o.client.List(ctx, &records, client.MatchingFields{nodeNameField: nodeName})
	return records.Items, err
}

// enqueueSuspects has every NotReady Node and every record looked at again.
func (o *operator) enqueueSuspects(ctx context.Context) {
	for _, node := range o.fleet.All() {
		if needsPasses(node) {
			o.nodeQueue.add(keyOf(node))
		}
	}
	var records v1alpha1.NodeCleanupList
	_ = o.client.List(ctx, &records, client.UnsafeDisableDeepCopy) // A cache fails only while the operator stops.
	for i := range records.Items {
		o.nodeQueue.add(keyOfRecord(&records.Items[i]))
	}
}
