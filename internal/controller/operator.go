// Package controller runs the engine in a cluster: watches, queues, leader election, events and metrics.
package controller

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	ctrlmetrics "sigs.k8s.io/controller-runtime/pkg/metrics"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/controller/metrics"
	"nodecleanup.dev/node-cleanup/internal/engine"
	"nodecleanup.dev/node-cleanup/internal/kube"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/internal/notify"
	"nodecleanup.dev/node-cleanup/internal/source/registry"
)

const (
	passTimeout = 2 * time.Minute
	// gatherFor lets Nodes that fall due together join one round.
	gatherFor = 50 * time.Millisecond
)

// operator is what the two reconcilers share. The manager starts the operator when this replica leads.
type operator struct {
	Options
	mgr      manager.Manager
	log      logr.Logger
	recorder events.EventRecorder
	metrics  *metrics.Metrics
	cluster  *kube.Cluster
	sources  *registry.Builder

	// engine is nil until the watches and the stored memory are loaded.
	engine      atomic.Pointer[engine.Engine]
	nodeQueue   priorityqueue.PriorityQueue[nodes.Key]
	policyQueue priorityqueue.PriorityQueue[string]
	// refreshing lets one refreshPolicies run at a time.
	refreshing sync.Mutex
	// statusFailures holds the engine.Failures of each policy whose status cannot be written.
	statusFailures sync.Map
	sourceErrors   sourceErrors

	// life ends when this replica stops leading.
	life   context.Context
	sender notify.Sender
	// alarms holds the *notify.Alarms of each policy that has notify.
	alarms        sync.Map
	notifications *notify.Queue
}

// setUp wires an operator together, and adds it to the manager.
func setUp(mgr manager.Manager, options Options) error {
	cluster, err := kube.NewCluster(mgr.GetConfig(), options.Namespace, options.Clock.Now)
	if err != nil {
		return err
	}
	o := &operator{
		Options:  options,
		mgr:      mgr,
		log:      mgr.GetLogger(),
		recorder: mgr.GetEventRecorder(kube.OperatorName),
		cluster:  cluster,
	}
	o.metrics = metrics.New(options.Version, o.metricsState)
	o.sources = &registry.Builder{
		Secret:  cluster.CachedSecret,
		Leases:  cluster.ReadLeases,
		Memory:  cluster.Memory.Memory,
		Now:     o.Clock.Now,
		Dial:    o.Dial,
		Observe: o.metrics.Call,
	}
	o.setUpNotifications()

	cluster.ToDelete.OnChange = o.enqueuePolicies
	cluster.ToKeepLeases.OnChange = o.leaseRightsChanged
	cluster.ToDeleteClaims.OnChange = o.enqueuePolicies
	cluster.OnLeaseChange = o.leaseChanged
	cluster.OnLeaseWatchChange = o.leaseWatchChanged
	cluster.OnChange = o.nodeChanged
	cluster.OnRecordChange = o.recordChanged
	cluster.OnPoliciesChange = o.refreshPolicies
	cluster.OnWatchChange = o.watchChanged

	// A replica that stands by has started no watch, so it is ready.
	ready := func(*http.Request) error { return cluster.WatchFailure() }
	return errors.Join(
		mgr.AddReadyzCheck("watches", ready),
		ctrlmetrics.Registry.Register(o.metrics),
		mgr.Add(o),
	)
}

func (o *operator) watchChanged(what string, failure error) {
	if failure != nil {
		o.log.Error(failure, "A watch is failing, and no Node is cordoned, tainted or deleted until it works again", "reason", v1alpha1.ReasonWatchFailing)
	} else {
		o.log.Info("The watch of the " + what + " works again")
	}
	if o.engine.Load() != nil {
		o.enqueuePolicies()
	}
}

func (o *operator) leaseWatchChanged(failure error) {
	if failure != nil {
		o.log.Error(failure, "The kept Leases cannot be watched, so a wrong delete goes unseen until they can", "reason", v1alpha1.ReasonWatchFailing)
		return
	}
	o.log.Info("The watch of the kept Leases works again")
	if e := o.engine.Load(); e != nil {
		e.EnqueueAll()
	}
}

// leaseRightsChanged has the Leases kept that could not be so far.
func (o *operator) leaseRightsChanged() {
	o.enqueuePolicies()
	o.engine.Load().EnqueueAll()
}

// Start implements manager.Runnable.
func (o *operator) Start(ctx context.Context) error {
	defer ctrlmetrics.Registry.Unregister(o.metrics)
	o.life = ctx
	err := o.startWatchesAndEngine(ctx)
	// A start that fails because the operator is told to stop is no failure.
	if err != nil && ctx.Err() == nil {
		return err
	}
	<-ctx.Done()
	if e := o.engine.Load(); e != nil {
		e.Close()
	}
	return nil
}

func (o *operator) startWatchesAndEngine(ctx context.Context) error {
	if err := o.cluster.StartWatches(ctx); err != nil {
		return err
	}
	// The watches began with a consistent read after this replica took the lead, so the records hold all that the last leader wrote.
	records := o.cluster.ActiveRecords()
	if err := o.loadMemory(ctx, records); err != nil {
		return err
	}

	o.nodeQueue = priorityqueue.New[nodes.Key]("node")
	o.policyQueue = priorityqueue.New[string]("policy")
	e := engine.Start(ctx, o.engineConfig(), records)
	o.engine.Store(e)
	o.refreshPolicies()
	go o.cluster.Memory.Guard(ctx, e.SaveMemorySoon, o.enqueuePolicies)

	for i := range records {
		if isUnreadable(&records[i]) {
			o.announceUnreadable(&records[i])
		}
	}
	o.log.Info("Watching the Nodes", "nodes", len(o.cluster.Nodes()), "policies", len(e.Policies()), "dryRun", o.DryRun)
	return errors.Join(o.addNodeController(), o.addPolicyController())
}

func (o *operator) engineConfig() engine.Config {
	return engine.Config{
		Cluster:    o.cluster,
		Sources:    o.sources,
		Etcd:       fencedEtcd{Etcd: o.sources, mayWrite: o.mayWrite},
		Memory:     o.sources.Memory,
		Scheduler:  scheduler{Clock: o.Clock, queue: o.nodeQueue},
		GatherFor:  gatherFor,
		MaxRecords: o.MaxRecords,
		Observer: engine.Observer{
			RecordWritten: o.announce,
			Event:         o.announceEvent,
			HealthChanged: o.enqueuePolicies,
		},
	}
}

func (o *operator) loadMemory(ctx context.Context, records []record) error {
	store := o.cluster.Memory
	elsewhere := kube.Elsewhere{Nodes: o.cluster.Nodes(), Records: records, Policies: o.cluster.CachedPolicies()}
	err := store.Load(ctx, elsewhere)
	if apierrors.IsForbidden(err) {
		store.GoWithout(elsewhere)
	} else if err != nil {
		return err
	}
	if problem := store.Problem(); problem != "" {
		o.log.Info(problem, "reason", v1alpha1.ReasonMemoryLost)
	}
	return nil
}

func (o *operator) metricsState() *metrics.State {
	e := o.engine.Load()
	if e == nil {
		return nil
	}
	failures := e.WriteFailures()
	for key, value := range o.statusFailures.Range {
		policyName := key.(string)
		reported := value.(engine.Failures).Reported
		if reported != nil {
			failures[policyName] = append(failures[policyName], *reported)
		}
	}
	return &metrics.State{Records: o.cluster.EachRecord(), Policies: o.cluster.CachedPolicies(), WriteFailures: failures}
}
