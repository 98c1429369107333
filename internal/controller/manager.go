package controller

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/kube"
	"nodecleanup.dev/node-cleanup/internal/source/connect"
)

// Options configure the operator.
type Options struct {
	// Manager holds the addresses and whether to elect a leader. Run fills in the rest.
	Manager manager.Options
	// Namespace is the only one from which Secrets are read.
	Namespace string
	DryRun    bool
	// MaxRecords bounds the records of deleted Nodes. Zero is no bound.
	MaxRecords int
	Version    string
	Clock      clock.Clock
	// Dial is nil outside tests.
	Dial connect.DialFunc

	// mayWrite returns an error unless this replica's Lease is good, or leader election is off. Run sets this field.
	// The fence checks each write to the API server. Call mayWrite before a write to anything else.
	mayWrite func() error
}

// Run runs the operator until the context ends, or until this replica loses the lead.
func Run(ctx context.Context, config *rest.Config, options Options) error {
	config = rest.CopyConfig(config)
	// The workers bound our concurrency, and the API server's own fairness does the rest.
	config.QPS = -1
	config.UserAgent = "node-cleanup/" + options.Version

	settings := options.Manager
	settings.Scheme = runtime.NewScheme()
	if err := corev1.AddToScheme(settings.Scheme); err != nil {
		return err
	}
	if err := v1alpha1.AddToScheme(settings.Scheme); err != nil {
		return err
	}
	settings.LeaderElectionID = kube.OperatorName
	settings.LeaderElectionNamespace = options.Namespace
	settings.LeaderElectionReleaseOnCancel = true
	var guard *metricsGuard
	if servesSecureMetrics(settings.Metrics) {
		guard = &metricsGuard{}
		settings.Metrics.FilterProvider = guard.filterProvider(options.Namespace)
	}
	mgr, mayWrite, err := newManager(config, settings, options.Clock)
	if err != nil {
		return fmt.Errorf("connecting to %s: %w", config.Host, err)
	}
	options.mayWrite = mayWrite
	if err := checkCRDs(mgr.GetRESTMapper()); err != nil {
		return err
	}
	if err := setUp(mgr, options); err != nil {
		return err
	}
	if guard != nil {
		if err := guard.addTo(mgr); err != nil {
			return err
		}
	}
	if err := mgr.AddHealthzCheck("ping", healthz.Ping); err != nil {
		return err
	}
	return mgr.Start(ctx)
}

func checkCRDs(mapper meta.RESTMapper) error {
	for _, kind := range []string{"NodeCleanupPolicy", "NodeCleanup"} {
		groupKind := v1alpha1.GroupVersion.WithKind(kind).GroupKind()
		_, err := mapper.RESTMapping(groupKind, v1alpha1.GroupVersion.Version)
		if meta.IsNoMatchError(err) {
			return fmt.Errorf("the CRDs are missing; install them with kubectl apply -k config/crd: %w", err)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
