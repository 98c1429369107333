package cli

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"runtime/debug"
	"strings"

	"github.com/go-logr/zapr"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/log"
	ctrlzap "sigs.k8s.io/controller-runtime/pkg/log/zap"

	"nodecleanup.dev/node-cleanup/internal/controller"
	"nodecleanup.dev/node-cleanup/internal/kube"
)

// gcPercent trades CPU, of which an operator that mostly sleeps has plenty, for a lower peak in memory.
const gcPercent = 40

type runOptions struct {
	controller.Options
	kubeconfig string
	zap        ctrlzap.Options
}

func newRunCommand() *cobra.Command {
	// Errors here are mostly a provider's or the API server's, and a stack trace says nothing of those.
	options := runOptions{zap: ctrlzap.Options{StacktraceLevel: zapcore.PanicLevel}}
	command := &cobra.Command{
		Use:   "run",
		Short: "Run the operator",
		Args:  cobra.NoArgs,
		RunE:  func(command *cobra.Command, _ []string) error { return options.run(command.Context()) },
	}
	options.addFlags(command.Flags())
	return command
}

func (o *runOptions) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&o.kubeconfig, "kubeconfig", "", "Path to a kubeconfig. Not needed in a pod.")
	flags.StringVarP(&o.Namespace, "namespace", "n", "",
		"Namespace of the Secrets and of the leader election. The default is the pod's own, or else "+kube.DefaultNamespace+".")
	flags.BoolVar(&o.DryRun, "dry-run", false, "Treat every policy as DryRun.")
	flags.IntVar(&o.MaxRecords, "max-records", 10000, "Keep at most this many records of deleted Nodes, the newest, or 0 for no limit.")

	manager := &o.Manager
	flags.BoolVar(&manager.LeaderElection, "leader-elect", false, "Let only one of several replicas work at a time.")
	flags.StringVar(&manager.HealthProbeBindAddress, "health-probe-bind-address", ":8081", "Address for /healthz and /readyz, or 0 for none.")
	flags.StringVar(&manager.PprofBindAddress, "pprof-bind-address", "0", "Address for Go's profiler, which has no authentication, or 0 for none.")
	flags.StringVar(&manager.Metrics.BindAddress, "metrics-bind-address", "0", "Address for /metrics, such as :8443, or 0 for none.")
	flags.BoolVar(&manager.Metrics.SecureServing, "metrics-secure", true,
		"Serve the metrics over HTTPS, and only to callers that have a metrics token or that the API server authorizes.")
	flags.StringVar(&manager.Metrics.CertDir, "metrics-cert-path", "", "Folder with the metrics server's certificate. Without one it signs its own.")
	flags.StringVar(&manager.Metrics.CertName, "metrics-cert-name", "tls.crt", "Name of the certificate's file.")
	flags.StringVar(&manager.Metrics.KeyName, "metrics-cert-key", "tls.key", "Name of the key's file.")

	zapFlags := flag.NewFlagSet("zap", flag.ContinueOnError)
	o.zap.BindFlags(zapFlags)
	flags.AddGoFlagSet(zapFlags)
}

func (o *runOptions) run(ctx context.Context) error {
	if o.MaxRecords < 0 {
		return errors.New("--max-records must not be negative")
	}
	zapLogger := ctrlzap.NewRaw(ctrlzap.UseFlagOptions(&o.zap))
	restoreStdLog := zap.RedirectStdLog(zapLogger)
	defer restoreStdLog()
	logger := zapr.NewLogger(zapLogger)
	log.SetLogger(logger)
	klog.SetLogger(logger)

	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}
	config, err := o.restConfig()
	if err != nil {
		return err
	}
	if o.Namespace == "" {
		o.Namespace = ownNamespace()
	}
	o.Version = Version
	o.Clock = clock.RealClock{}
	return controller.Run(ctx, config, o.Options)
}

func (o *runOptions) restConfig() (*rest.Config, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = o.kubeconfig
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{})
	config, err := loader.ClientConfig()
	if err != nil {
		return nil, fmt.Errorf("finding the cluster: %w", err)
	}
	return config, nil
}

// ownNamespace returns the namespace of the operator's pod, or the default outside a pod.
func ownNamespace() string {
	namespace, err := os.ReadFile("/var/run/secrets/kubernetes.io/serviceaccount/namespace")
	if err != nil {
		return kube.DefaultNamespace
	}
	return strings.TrimSpace(string(namespace))
}
