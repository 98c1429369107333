package controller

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/engine"
	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/kube"
	"nodecleanup.dev/node-cleanup/internal/policy"
)

// The operator's rights are checked hourly, and more often while some are missing.
const (
	rightsCheckInterval        = time.Hour
	missingRightsCheckInterval = 10 * time.Second
)

func (o *operator) addPolicyController() error {
	_, err := controller.NewTyped("policy", o.mgr, controller.TypedOptions[string]{
		Reconciler: reconcile.TypedFunc[string](o.reconcilePolicy),
		NewQueue:   useQueue(o.policyQueue),
	})
	return err
}

// refreshPolicies follows a change to any policy or Secret. The watches call this directly, so that a pause never queues
// behind a status write, and is in force before a watch that has failed counts as current again.
func (o *operator) refreshPolicies() {
	o.refreshing.Lock()
	defer o.refreshing.Unlock()
	e := o.engine.Load()
	if e == nil {
		return
	}
	var policies []*policy.Policy
	objects := o.cluster.CachedPolicies()
	for _, object := range objects {
		policies = append(policies, policy.Resolve(&object, o.DryRun))
		o.metrics.Policy(object.Name)
	}
	e.SetPolicies(o.life, policy.NewSet(policies...))
	o.resumeNotifications(objects)
	o.enqueuePolicies()
}

func (o *operator) enqueuePolicies() {
	for _, p := range o.engine.Load().Policies() {
		o.policyQueue.Add(p.Name)
	}
}

// reconcilePolicy writes a policy's status, if that has changed.
func (o *operator) reconcilePolicy(life context.Context, name string) (reconcile.Result, error) {
	ctx, cancel := context.WithTimeout(life, passTimeout)
	defer cancel()
	object := o.cluster.LatestPolicy(ctx, name)
	health, known := o.engine.Load().Health(name)
	if !known || object == nil {
		o.statusFailures.Delete(name)
		return reconcile.Result{}, nil
	}

	before := object.Status
	if err := o.completeHealth(ctx, &health, before); err != nil {
		return o.retryPolicy(life, object, v1alpha1.WriteRead, err), nil
	}
	failure := o.engine.Load().MassFailure(name)
	health.MassFailure = failure.Describe(health.Reach.Nodes)
	object.Status = health.Status(before, o.cluster.EachRecord(), o.Clock.Now())
	nextAlarm := o.raiseAlarms(health.Policy, &object.Status, failure)
	if !equality.Semantic.DeepEqual(before, object.Status) {
		if err := o.cluster.UpdatePolicyStatus(ctx, object); err != nil {
			return o.retryPolicy(life, object, v1alpha1.WritePolicyStatus, err), nil
		}
	}
	o.statusFailures.Delete(name)
	o.announceReadiness(before, object)

	pause := rightsCheckInterval
	if len(slices.Concat(health.MissingToDelete, health.MissingToKeepLeases, health.MissingToRestore, health.MissingToDeleteClaims)) > 0 {
		pause = missingRightsCheckInterval
	}
	return o.requeueAt(existence.Earliest(nextAlarm, o.Clock.Now().Add(pause))), nil
}

// retryPolicy counts a failed request for a policy's status, raises an event once the failure lasts, and schedules the next try.
func (o *operator) retryPolicy(life context.Context, object *v1alpha1.NodeCleanupPolicy, write v1alpha1.Write, err error) reconcile.Result {
	logFailure(life, err)
	stored, _ := o.statusFailures.Load(object.Name)
	previous, _ := stored.(engine.Failures)
	failures, retryAt := previous.After(write, err, o.Clock.Now())
	o.statusFailures.Store(object.Name, failures)
	if failures.Reported != previous.Reported {
		o.event(object, corev1.EventTypeWarning, string(failures.Reported.Write.Reason()), failures.Reported.Message)
	}
	return o.requeueAt(retryAt)
}

// completeHealth adds what the engine does not know of a policy's health. The error is from the review of the operator's rights.
func (o *operator) completeHealth(ctx context.Context, health *policy.Health, before v1alpha1.NodeCleanupPolicyStatus) error {
	health.MemoryProblem = o.cluster.Memory.Problem()
	health.NotifyProblem = o.notifyProblem(ctx, health.Policy)
	health.WatchFailure = o.cluster.WatchFailure()
	rightsErr := o.addMissingRights(ctx, health, before)
	if problem := o.sources.EtcdProblem(ctx, health.Policy); problem != nil {
		health.Misconfigured = append(health.Misconfigured, problem.Error())
	}
	return rightsErr
}

func (o *operator) addMissingRights(ctx context.Context, health *policy.Health, before v1alpha1.NodeCleanupPolicyStatus) error {
	edited := before.ObservedGeneration != health.Policy.Generation
	missingOf := func(rights *kube.OwnRights) ([]string, error) {
		missing, err := rights.Missing(ctx, rightsCheckInterval)
		if err != nil {
			return missing, err
		}
		// Someone who has just edited the policy, or is fixing the role, should not wait an hour to see the result.
		if edited || len(missing) > 0 {
			return rights.Missing(ctx, missingRightsCheckInterval/2)
		}
		return missing, nil
	}

	var err error
	health.MissingToDelete, err = missingOf(o.cluster.ToDelete)
	if err != nil {
		return err
	}
	health.MissingToKeepLeases, err = missingOf(o.cluster.ToKeepLeases)
	if err != nil {
		return err
	}
	if health.Policy.Spec.DeleteLocalClaims != nil {
		health.MissingToDeleteClaims, err = missingOf(o.cluster.ToDeleteClaims)
		if err != nil {
			return err
		}
	}
	if health.Policy.Spec.Restore != v1alpha1.RestoreAutomatic {
		return nil
	}
	health.MissingToRestore, err = missingOf(o.cluster.ToRestore)
	return err
}
