package controller

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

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
	c, err := controller.NewTyped("policy", o.mgr, controller.TypedOptions[string]{Reconciler: reconcile.TypedFunc[string](o.reconcilePolicy), NewQueue: useQueue(o.policyQueue)})
	if err != nil {
		return err
	}
	// The engine follows in the handler, so that a pause never queues behind a status write.
	refresh := handler.TypedEnqueueRequestsFromMapFunc(func(ctx context.Context, _ client.Object) []string {
		logFailure(ctx, o.refreshPolicies(ctx))
		return nil
	})
	edited := predicate.Or[client.Object](predicate.GenerationChangedPredicate{}, predicate.AnnotationChangedPredicate{})
	return errors.Join(
		c.Watch(source.TypedKind[client.Object](o.mgr.GetCache(), &v1alpha1.NodeCleanupPolicy{}, refresh, edited)),
		c.Watch(source.TypedKind[client.Object](o.mgr.GetCache(), &corev1.Secret{}, refresh)),
	)
}

// refreshPolicies follows a change to any policy or Secret.
func (o *operator) refreshPolicies(ctx context.Context) error {
	o.refreshing.Lock()
	defer o.refreshing.Unlock()
	var list v1alpha1.NodeCleanupPolicyList
	if err := o.mgr.GetClient().List(ctx, &list); err != nil {
		return fmt.Errorf("reading the policies: %w", err)
	}
	var policies []*policy.Policy
	for i := range list.Items {
		policies = append(policies, policy.Resolve(&list.Items[i], o.DryRun))
		o.metrics.Policy(list.Items[i].Name)
	}
	o.engine.Load().SetPolicies(ctx, policy.NewSet(policies...))
	o.enqueuePolicies()
	return nil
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
	object := &v1alpha1.NodeCleanupPolicy{}
	health, known := o.engine.Load().Health(name)
	if !known || o.mgr.GetClient().Get(ctx, client.ObjectKey{Name: name}, object) != nil {
		o.statusFailures.Delete(name)
		return reconcile.Result{}, nil
	}
	before, write := object.Status, v1alpha1.Write("")
	health.MemoryProblem, health.NotifyProblem = o.cluster.Memory.Problem(), o.notifyProblem(ctx, health.Policy)
	err := o.addRights(ctx, &health, before.ObservedGeneration != health.Policy.Generation)
	if problem := o.sources.EtcdProblem(ctx, health.Policy); problem != nil {
		health.Misconfigured = append(health.Misconfigured, problem.Error())
	}
	if object.Status = health.Status(before, o.cluster.Records(""), o.Clock.Now()); err == nil && !equality.Semantic.DeepEqual(before, object.Status) {
		write, err = v1alpha1.WritePolicyStatus, o.mgr.GetClient().Status().Update(ctx, object)
	}
	if logFailure(life, err); err != nil {
		next, retryAt := failures.After(write, err, o.Clock.Now())
		if o.statusFailures.Store(name, next); next.Reported != failures.Reported {
			o.event(object, corev1.EventTypeWarning, string(v1alpha1.ReasonWriteFailed), next.Reported.Message)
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
