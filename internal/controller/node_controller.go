package controller

import (
	"cmp"
	"context"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// nodeWorkers wait on the API server only, never on a source. With fewer of them, the API server idles in a large sweep.
const nodeWorkers = 48

type record = v1alpha1.NodeCleanup

func (o *operator) addNodeController() error {
	_, err := controller.NewTyped("node", o.mgr, controller.TypedOptions[nodes.Key]{
		Reconciler:              reconcile.TypedFunc[nodes.Key](o.reconcileNode),
		MaxConcurrentReconciles: nodeWorkers,
		NewQueue:                useQueue(o.nodeQueue),
		LogConstructor: func(key *nodes.Key) logr.Logger {
			if key == nil {
				return o.log.WithValues("controller", "node")
			}
			return o.log.WithValues("node", key.Name)
		},
	})
	return err
}

// nodeChanged passes a change on to the engine, once that has started.
func (o *operator) nodeChanged(old, current *nodes.Node) {
	if e := o.engine.Load(); e != nil {
		e.NodeChanged(old, current)
	}
}

func (o *operator) leaseChanged(key nodes.Key) {
	if e := o.engine.Load(); e != nil {
		e.LeaseChanged(key)
	}
}

// recordChanged brings on a pass, unless the change is one of our own status writes.
func (o *operator) recordChanged(old, current *record) {
	e := o.engine.Load()
	if e == nil {
		// The engine looks at every record when it starts.
		return
	}
	if isUnreadable(current) && !isUnreadable(old) {
		o.announceUnreadable(current)
	}
	key := nodes.KeyOf(cmp.Or(current, old))
	cameOrWent := old == nil || current == nil
	o.announceRetirement(old, current)
	if cameOrWent || isUnreadable(old) || isUnreadable(current) {
		e.RecordsChanged()
		o.nodeQueue.Add(key)
		return
	}
	if bearsOnPolicy(&old.Status, &current.Status) {
		e.RecordsChanged()
	}
	// The restore command writes this phase too, so a restore is announced from the watch and not from the pass.
	if old.Status.Phase != v1alpha1.PhaseRestored && current.Status.Phase == v1alpha1.PhaseRestored {
		o.announceRestore(&old.Status, current)
		o.nodeQueue.Add(key)
	}
	// The generation moves with an edit of the spec, which is how a person approves.
	if old.Generation != current.Generation {
		o.announceApproval(old, current)
		o.nodeQueue.Add(key)
	}
}

// bearsOnPolicy says whether a change to a record may show in its policy's status.
func bearsOnPolicy(old, current *v1alpha1.NodeCleanupStatus) bool {
	if old.Phase != current.Phase || old.Reason != current.Reason {
		return true
	}
	return !old.WaitingSince.Equal(current.WaitingSince) || !old.EarliestDeletion.Equal(current.EarliestDeletion)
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

// logFailure logs a failed request, unless the failure is routine.
func logFailure(ctx context.Context, err error) {
	if err == nil {
		return
	}
	if ctx.Err() != nil {
		// The operator is stopping.
		return
	}
	if apierrors.IsConflict(err) || apierrors.IsNotFound(err) || apierrors.IsAlreadyExists(err) {
		// Someone else wrote first. If that keeps happening, an event says so.
		return
	}
	log.FromContext(ctx).Error(err, "A request failed, and is tried again")
}
