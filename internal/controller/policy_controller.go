package controller

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/access"
	"nodecleanup.dev/node-cleanup/internal/policy"
	"nodecleanup.dev/node-cleanup/internal/text"
)

// The operator's rights are checked hourly, and more often while some are missing.
const (
	accessEvery        = time.Hour
	missingAccessEvery = 10 * time.Second
)

func (o *operator) setUpPolicyController(mgr manager.Manager) error {
	c, err := controller.NewTyped("policy", mgr, controller.TypedOptions[string]{Reconciler: reconcile.TypedFunc[string](o.reconcilePolicy)})
	if err != nil {
		return err
	}
	// The pools follow in the handler, so that a pause never queues behind a status write.
	refresh := handler.TypedEnqueueRequestsFromMapFunc(func(ctx context.Context, _ client.Object) []string {
		if o.awaitStart(ctx) != nil {
			return nil
		}
		if err := o.refreshPools(ctx); err != nil && ctx.Err() == nil {
			o.log.Error(err, "Could not read the policies")
		}
		return o.pools.current().names()
	})
	edited := predicate.Or[client.Object](predicate.GenerationChangedPredicate{}, predicate.AnnotationChangedPredicate{})
	return errors.Join(
		c.Watch(&o.policyQueue),
		c.Watch(source.TypedKind[client.Object](mgr.GetCache(), &v1alpha1.NodeCleanupPolicy{}, refresh, edited)),
		c.Watch(source.TypedKind[client.Object](mgr.GetCache(), &corev1.Secret{}, refresh)),
	)
}

// reconcilePolicy writes a policy's status, if that has changed.
func (o *operator) reconcilePolicy(ctx context.Context, name string) (reconcile.Result, error) {
	ctx, cancel := context.WithTimeout(ctx, passTimeout)
	defer cancel()
	set, object := o.pools.current(), &v1alpha1.NodeCleanupPolicy{}
	p := set.byName[name]
	if err := o.client.Get(ctx, client.ObjectKey{Name: name}, object); err != nil || p == nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	health, err := o.health(ctx, set, p, object.Status.ObservedGeneration != p.Generation)
	if err != nil {
		return reconcile.Result{}, err
	}
	var records v1alpha1.NodeCleanupList
	if err := o.client.List(ctx, &records, client.UnsafeDisableDeepCopy); err != nil {
		return reconcile.Result{}, err
	}

	result := reconcile.Result{RequeueAfter: accessEvery}
	if len(health.MissingToDelete)+len(health.MissingToRestore) > 0 {
		result.RequeueAfter = missingAccessEvery
	}
	before := object.Status
	if object.Status = policyStatus(before, health, records.Items, o.Clock.Now()); equality.Semantic.DeepEqual(before, object.Status) {
		return result, nil
	}
	switch err := o.client.Status().Update(ctx, object); {
	case apierrors.IsConflict(err):
		return reconcile.Result{RequeueAfter: retryConflict}, nil
	case err != nil:
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	o.announcePolicy(before, object)
	return result, nil
}

func (o *operator) health(ctx context.Context, set *poolSet, p *pool, edited bool) (health policy.Health, err error) {
	health = p.panels.Health(set.policies, p.Policy, o.fleet.All())
	if p.Spec.EtcdMemberRemoval != nil {
		if _, err := o.gatherer.Etcd(ctx, p.Policy); err != nil {
			health.Misconfigured = append(health.Misconfigured, "etcdMemberRemoval: "+err.Error())
		}
	}
	if health.MissingToDelete, err = missingRights(ctx, o.gatherer.Access, edited); err == nil && p.Spec.Restore == v1alpha1.RestoreAutomatic {
		health.MissingToRestore, err = missingRights(ctx, o.restoreAccess, edited)
	}
	return health, err
}

func missingRights(ctx context.Context, checker *access.Checker, edited bool) ([]string, error) {
	missing, err := checker.Missing(ctx, accessEvery)
	if err == nil && (edited || len(missing) > 0) {
		return checker.Missing(ctx, missingAccessEvery/2)
	}
	return missing, err
}

func policyStatus(before v1alpha1.NodeCleanupPolicyStatus, health policy.Health, records []record, now time.Time) v1alpha1.NodeCleanupPolicyStatus {
	p, reach := health.Policy, health.Reach
	status := v1alpha1.NodeCleanupPolicyStatus{
		ObservedGeneration: p.Generation, Conditions: before.DeepCopy().Conditions, Mode: p.Mode,
		Nodes: int32(reach.Nodes), NotReady: int32(reach.NotReady), Covered: fmt.Sprintf("%d/%d", reach.Nodes-len(reach.Uncovered), reach.Nodes),
	}
	for i := range records {
		switch r := &records[i].Status; {
		case r.Policy != p.Name:
		case r.Phase == v1alpha1.PhaseHeld:
			status.Held++
		case r.DeletedAt != nil && !r.DeletedByOther:
			status.Deleted++
		}
	}
	for _, condition := range health.Conditions() {
		condition.ObservedGeneration, condition.LastTransitionTime = p.Generation, metav1.NewTime(now).Rfc3339Copy()
		last := meta.FindStatusCondition(before.Conditions, condition.Type)
		if last != nil && last.Reason == string(v1alpha1.ReasonSurveyFailed) && text.SameGist(last.Message, condition.Message) {
			condition.Message = last.Message
		}
		meta.SetStatusCondition(&status.Conditions, condition)
	}
	return status
}

func (o *operator) announcePolicy(before v1alpha1.NodeCleanupPolicyStatus, object *v1alpha1.NodeCleanupPolicy) {
	was, is := meta.FindStatusCondition(before.Conditions, v1alpha1.ConditionReady), meta.FindStatusCondition(object.Status.Conditions, v1alpha1.ConditionReady)
	if is.Status == metav1.ConditionUnknown || was != nil && was.Reason == is.Reason {
		return
	}
	eventType := corev1.EventTypeNormal
	if is.Status == metav1.ConditionFalse {
		eventType = corev1.EventTypeWarning
	}
	o.log.Info(is.Message, "policy", object.Name, "ready", is.Status, "reason", is.Reason)
	o.recorder.Eventf(object, nil, eventType, is.Reason, is.Reason, "%s", text.Clip(is.Message, longestNote))
}
