package controller

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/engine"
	"nodecleanup.dev/node-cleanup/internal/kube"
	"nodecleanup.dev/node-cleanup/internal/policy"
)

// The operator's rights are checked hourly, and more often while some are missing.
const (
	accessEvery        = time.Hour
	missingAccessEvery = 10 * time.Second
)

func (o *operator) addPolicyController() error {
	_, err := controller.NewTyped("policy", o.mgr, controller.TypedOptions[string]{Reconciler: reconcile.TypedFunc[string](o.reconcilePolicy), NewQueue: useQueue(o.policyQueue)})
	return err
}

// refreshPolicies follows a change to any policy or Secret. The watches call it themselves, so that a pause never queues
// behind a status write, and is in force before a watch that has failed counts as current again.
func (o *operator) refreshPolicies() {
	o.refreshing.Lock()
	defer o.refreshing.Unlock()
	e := o.engine.Load()
	if e == nil {
		return
	}
	var policies []*policy.Policy
	for _, object := range o.cluster.CachedPolicies() {
		policies = append(policies, policy.Resolve(&object, o.DryRun))
		o.metrics.Policy(object.Name)
	}
	e.SetPolicies(o.life, policy.NewSet(policies...))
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
	last, _ := o.statusFailures.Load(name)
	failures, _ := last.(engine.Failures)
	object := o.cluster.LatestPolicy(ctx, name)
	health, known := o.engine.Load().Health(name)
	if !known || object == nil {
		o.statusFailures.Delete(name)
		return reconcile.Result{}, nil
	}
	before, write := object.Status, v1alpha1.WriteRead
	health.MemoryProblem, health.NotifyProblem = o.cluster.Memory.Problem(), o.notifyProblem(ctx, health.Policy)
	health.WatchFailure = o.cluster.WatchFailure()
	err := o.addRights(ctx, &health, before.ObservedGeneration != health.Policy.Generation)
	if problem := o.sources.EtcdProblem(ctx, health.Policy); problem != nil {
		health.Misconfigured = append(health.Misconfigured, problem.Error())
	}
	if object.Status = health.Status(before, o.cluster.EachRecord(), o.Clock.Now()); err == nil && !equality.Semantic.DeepEqual(before, object.Status) {
		write, err = v1alpha1.WritePolicyStatus, o.cluster.UpdatePolicyStatus(ctx, object)
	}
	if logFailure(life, err); err != nil {
		next, retryAt := failures.After(write, err, o.Clock.Now())
		if o.statusFailures.Store(name, next); next.Reported != failures.Reported {
			o.event(object, corev1.EventTypeWarning, string(next.Reported.Write.Reason()), next.Reported.Message)
		}
		return o.requeueAt(retryAt), nil
	}
	o.statusFailures.Delete(name)
	o.announcePolicy(before, object)
	if len(health.MissingToDelete)+len(health.MissingToRestore) > 0 {
		return reconcile.Result{RequeueAfter: missingAccessEvery}, nil
	}
	return reconcile.Result{RequeueAfter: accessEvery}, nil
}

func (o *operator) addRights(ctx context.Context, health *policy.Health, edited bool) (err error) {
	if health.MissingToDelete, err = missingRights(ctx, o.cluster.ToDelete, edited); err == nil && health.Policy.Spec.Restore == v1alpha1.RestoreAutomatic {
		health.MissingToRestore, err = missingRights(ctx, o.cluster.ToRestore, edited)
	}
	return err
}

func missingRights(ctx context.Context, rights *kube.OwnRights, edited bool) ([]string, error) {
	missing, err := rights.Missing(ctx, accessEvery)
	if err == nil && (edited || len(missing) > 0) {
		return rights.Missing(ctx, missingAccessEvery/2)
	}
	return missing, err
}
