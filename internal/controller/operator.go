// Package controller holds the Node and policy reconcilers. They gather and act; package lifecycle decides.
package controller

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	ctrlmetrics "sigs.k8s.io/controller-runtime/pkg/metrics"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/access"
	"nodecleanup.dev/node-cleanup/internal/drain"
	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/existence/sources"
	"nodecleanup.dev/node-cleanup/internal/fleet"
	"nodecleanup.dev/node-cleanup/internal/gather"
	"nodecleanup.dev/node-cleanup/internal/memorystore"
	"nodecleanup.dev/node-cleanup/internal/metrics"
)

// settleFor lets a burst of changes end before the census and the policies' status follow it.
// Both go over every Node, so the pause grows by that much for each settleNodes of them.
const (
	settleFor   = time.Second
	settleNodes = 5000
)

// operator is what the two reconcilers share. It starts when this replica leads.
type operator struct {
	Options
	log       logr.Logger
	client    client.Client
	apiReader client.Reader
	clientset kubernetes.Interface
	recorder  events.EventRecorder
	metrics   *metrics.Metrics

	fleet         *fleet.Fleet
	gatherer      *gather.Gatherer
	store         *memorystore.Store
	restoreAccess *access.Checker

	pools    pools
	standing standing
	memos    memos
	troubles troubles

	nodeQueue   inbox[nodeKey]
	policyQueue inbox[string]
	// started is closed once all of the above is loaded. life ends when the operator stops.
	started chan struct{}
	life    context.Context
	workers sync.WaitGroup
	// changed wakes the housekeeping.
	changed chan struct{}
}

func setUp(ctx context.Context, mgr manager.Manager, options Options) error {
	clientset, err := kubernetes.NewForConfigAndClient(mgr.GetConfig(), mgr.GetHTTPClient())
	if err != nil {
		return err
	}
	o := &operator{
		Options: options, log: mgr.GetLogger(), client: mgr.GetClient(), apiReader: mgr.GetAPIReader(), clientset: clientset,
		recorder: mgr.GetEventRecorder("node-cleanup"), started: make(chan struct{}), changed: make(chan struct{}, 1),
	}
	now := options.Clock.Now
	o.metrics = metrics.New(options.Version, o.metricsState)
	o.fleet = fleet.New(now, o.nodeChanged)
	o.store = &memorystore.Store{Clientset: clientset, Namespace: options.Namespace, Memory: &existence.Memory{}}
	o.restoreAccess = &access.Checker{Rights: access.ToRestore(), Review: access.Own(clientset), Now: now}
	o.gatherer = &gather.Gatherer{
		Clientset: clientset, Cluster: o.fleet.All, Summarise: o.fleet.Summarise,
		Access:  &access.Checker{Rights: access.ToDelete(), Review: access.Own(clientset), Now: now, OnChange: o.touch},
		Volumes: &drain.Volumes{Clientset: clientset, Now: now},
		Sources: &sources.Builder{Secret: o.secret, Leases: fleet.Leases(clientset), Memory: o.store.Memory, Now: now, Dial: options.Dial, Observe: o.metrics.Call},
	}

	if err := ctrlmetrics.Registry.Register(o.metrics); err != nil {
		return err
	}
	if err := o.setUpNodeController(ctx, mgr); err != nil {
		return err
	}
	if err := o.setUpPolicyController(mgr); err != nil {
		return err
	}
	return mgr.Add(o)
}

// Start implements manager.Runnable.
func (o *operator) Start(ctx context.Context) error {
	ctx, stop := context.WithCancel(ctx)
	defer ctrlmetrics.Registry.Unregister(o.metrics)
	defer o.workers.Wait()
	defer o.pools.close()
	defer stop()
	o.life = ctx

	o.workers.Go(func() { o.fleet.Run(ctx, o.clientset) })
	select {
	case <-o.fleet.Synced():
	case <-ctx.Done():
		return nil
	}
	if err := o.load(ctx); err != nil && ctx.Err() == nil {
		return err
	}
	close(o.started)
	o.log.Info("Watching the Nodes", "nodes", o.fleet.Len(), "policies", len(o.pools.current().policies), "dryRun", o.DryRun)
	o.keepHouse(ctx)
	return nil
}

func (o *operator) load(ctx context.Context) error {
	if err := o.store.Load(ctx); err != nil {
		return err
	}
	existing := map[types.UID]bool{}
	for _, node := range o.fleet.All() {
		existing[node.UID] = true
	}
	o.store.Memory.Retain(func(uid types.UID) bool { return existing[uid] })

	// The rate limit must count what the last leader wrote a moment ago, so no cache will do.
	for page := (v1alpha1.NodeCleanupList{}); ; {
		next := client.Continue(page.Continue)
		page = v1alpha1.NodeCleanupList{}
		if err := o.apiReader.List(ctx, &page, client.Limit(250), next); err != nil {
			return fmt.Errorf("listing the records: %w", err)
		}
		for _, record := range page.Items {
			o.standing.note(record.Spec.NodeUID, o.fleet.Get(record.Spec.NodeName), &record.Status, o.Clock.Now())
		}
		if page.Continue == "" {
			return o.refreshPools(ctx)
		}
	}
}

// awaitStart holds a reconciler or a handler back until everything is loaded.
func (o *operator) awaitStart(ctx context.Context) error {
	select {
	case <-o.started:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (o *operator) hasStarted() bool {
	select {
	case <-o.started:
		return true
	default:
		return false
	}
}

// touch asks for a round of housekeeping.
func (o *operator) touch() {
	select {
	case o.changed <- struct{}{}:
	default:
	}
}

// keepHouse follows changes that bear on many Nodes at once. In a quiet cluster it sleeps.
func (o *operator) keepHouse(ctx context.Context) {
	for ctx.Err() == nil {
		o.takeCensus()
		o.policyQueue.add(o.pools.current().names()...)
		if err := o.saveMemory(ctx); err != nil && ctx.Err() == nil {
			o.log.Error(err, "Could not save the refuted verdicts")
			o.touch()
			o.pause(ctx, 10*settleFor)
		}
		select {
		case <-o.changed:
			o.pause(ctx, settleFor*time.Duration(max(1, o.fleet.Len()/settleNodes)))
		case <-ctx.Done():
		}
	}
}

func (o *operator) pause(ctx context.Context, duration time.Duration) {
	select {
	case <-o.Clock.After(duration):
	case <-ctx.Done():
	}
}

func (o *operator) saveMemory(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, passTimeout)
	defer cancel()
	return o.store.Save(ctx)
}

func (o *operator) secret(ctx context.Context, name string) (*corev1.Secret, error) {
	secret := &corev1.Secret{}
	err := o.client.Get(ctx, client.ObjectKey{Namespace: o.Namespace, Name: name}, secret)
	if apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("the namespace %s has no Secret %q", o.Namespace, name)
	}
	return secret, err
}

func (o *operator) metricsState() ([]v1alpha1.NodeCleanup, []v1alpha1.NodeCleanupPolicy, bool) {
	if !o.hasStarted() {
		return nil, nil, false
	}
	var records v1alpha1.NodeCleanupList
	var policies v1alpha1.NodeCleanupPolicyList
	if o.client.List(o.life, &records, client.UnsafeDisableDeepCopy) != nil || o.client.List(o.life, &policies, client.UnsafeDisableDeepCopy) != nil {
		return nil, nil, false
	}
	return records.Items, policies.Items, true
}
