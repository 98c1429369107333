package controller

import (
	"cmp"
	"context"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// nodeWorkers wait on the API server only, never on a source. Fewer leave it idle in a large sweep.
const nodeWorkers = 48

type (
	record    = v1alpha1.NodeCleanup
	nodeQueue = workqueue.TypedRateLimitingInterface[nodes.Key]
)

func (o *operator) addNodeController() error {
	c, err := controller.NewTyped("node", o.mgr, controller.TypedOptions[nodes.Key]{
		Reconciler: reconcile.TypedFunc[nodes.Key](o.reconcileNode), MaxConcurrentReconciles: nodeWorkers, NewQueue: useQueue(o.nodeQueue),
		LogConstructor: func(key *nodes.Key) logr.Logger {
			if key == nil {
				return o.log.WithValues("controller", "node")
			}
			return o.log.WithValues("node", key.Name)
		},
	})
	if err != nil {
		return err
	}
	return c.Watch(source.TypedKind(o.mgr.GetCache(), &record{}, handler.TypedFuncs[*record, nodes.Key]{
		CreateFunc: func(_ context.Context, e event.TypedCreateEvent[*record], _ nodeQueue) {
			o.recordChanged(nil, e.Object)
		},
		UpdateFunc: func(_ context.Context, e event.TypedUpdateEvent[*record], _ nodeQueue) {
			o.recordChanged(e.ObjectOld, e.ObjectNew)
		},
		DeleteFunc: func(_ context.Context, e event.TypedDeleteEvent[*record], _ nodeQueue) {
			o.recordChanged(e.Object, nil)
		},
	}))
}

// recordChanged brings on a pass, unless the change is one of our own status writes.
func (o *operator) recordChanged(old, current *record) {
	last, cameOrWent := cmp.Or(current, old), old == nil || current == nil
	o.cluster.Seen(last, current == nil)
	if cameOrWent || old.Status.Phase != current.Status.Phase || !old.Status.WaitingSince.Equal(current.Status.WaitingSince) {
		o.engine.Load().RecordsChanged()
	}
	// The restore command writes this phase too, so it is announced from here.
	restored := !cameOrWent && old.Status.Phase != v1alpha1.PhaseRestored && current.Status.Phase == v1alpha1.PhaseRestored
	if restored {
		o.announceRestore(&old.Status, current)
	}
	if !cameOrWent && old.Generation != current.Generation {
		o.announceApproval(old, current)
	}
	if cameOrWent || restored || old.Generation != current.Generation {
		o.nodeQueue.Add(nodes.KeyOf(last))
	}
}

func (o *operator) reconcileNode(life context.Context, key nodes.Key) (reconcile.Result, error) {
	ctx, cancel := context.WithTimeout(life, passTimeout)
	defer cancel()
	result := o.engine.Load().Reconcile(ctx, key)
	logFailure(life, result.Err)
	if result.Answer != nil && result.Status != nil {
		for _, verdict := range result.Answer.Sources {
			o.metrics.Verdict(result.Status.Policy, verdict)
		}
	}
	return o.requeueAt(result.WakeAt), nil
}

// logFailure passes over a stop, and over a write in which someone else got there first. If that lasts, an event says so.
func logFailure(ctx context.Context, err error) {
	if err != nil && ctx.Err() == nil && !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) && !apierrors.IsAlreadyExists(err) {
		log.FromContext(ctx).Error(err, "A request failed, and is tried again")
	}
}
