package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"nodecleanup.dev/node-cleanup/internal/cli/terminal"
	"nodecleanup.dev/node-cleanup/internal/kube"
)

// KubectlFlag is the annotation of the flags that every kubectl command has.
const KubectlFlag = "kubectl"

const requestTimeout = 30 * time.Second

// session holds the flags of a command that talks to a cluster as the user.
type session struct {
	kubectl   *genericclioptions.ConfigFlags
	namespace string
	format    terminal.Format
	timeout   time.Duration
}

// newSession adds the session's flags to a command. Call it before adding any other flag, which would be taken for one of kubectl's.
func newSession(command *cobra.Command) *session {
	const usePersistentConfig = false
	s := &session{kubectl: genericclioptions.NewConfigFlags(usePersistentConfig)}
	// A nil field has no flag. The namespace is the operator's and not the context's, and nothing is cached.
	s.kubectl.Namespace = nil
	s.kubectl.CacheDir = nil
	*s.kubectl.Timeout = requestTimeout.String()

	flags := command.Flags()
	s.kubectl.AddFlags(flags)
	flags.VisitAll(func(flag *pflag.Flag) {
		flag.Annotations = map[string][]string{KubectlFlag: nil}
	})
	flags.StringVarP(&s.namespace, "namespace", "n", "",
		"Namespace of the operator. The default is that of its Deployment, or else "+kube.DefaultNamespace+".")
	flags.DurationVar(&s.timeout, "timeout", 5*time.Minute, "Give up after this long.")
	addFormatFlag(command, &s.format)

	complete(command, "context", s.contextNames)
	command.ValidArgsFunction = cobra.NoFileCompletions
	command.SetUsageFunc(briefUsage)
	return s
}

func addFormatFlag(command *cobra.Command, format *terminal.Format) {
	command.Flags().VarP(format, "output", "o", "Print json or yaml in place of text.")
	formats := []string{string(terminal.JSON), string(terminal.YAML)}
	complete(command, "output", cobra.FixedCompletions(formats, cobra.ShellCompDirectiveNoFileComp))
}

// briefUsage keeps kubectl's twenty flags from burying a command's own.
func briefUsage(command *cobra.Command) error {
	own := pflag.NewFlagSet("", pflag.ContinueOnError)
	command.Flags().VisitAll(func(flag *pflag.Flag) {
		if _, isKubectlFlag := flag.Annotations[KubectlFlag]; !isKubectlFlag {
			own.AddFlag(flag)
		}
	})
	const layout = "Usage:\n  %s\n\nExamples:\n%s\n\nFlags:\n%s\n" +
		"kubectl's own flags work too, such as --kubeconfig, --context, --as and --request-timeout.\n"
	// As a plugin, the program goes by the name "kubectl node-cleanup".
	examples := strings.ReplaceAll(command.Example, "node-cleanup ", command.Root().DisplayName()+" ")
	_, err := fmt.Fprintf(command.OutOrStderr(), layout, command.UseLine(), examples, own.FlagUsagesWrapped(110))
	return err
}

func (s *session) connect() (*kube.Client, error) {
	// The libraries' own logs would repeat our errors, unfiltered.
	log.SetLogger(logr.Discard())
	klog.SetLogger(logr.Discard())

	config, err := s.restConfig()
	if err != nil {
		return nil, fmt.Errorf("finding the cluster: %w", err)
	}
	// With no cluster named, the loader falls back on an old local default.
	if config.Host == clientcmd.ClusterDefaults.Server && !s.namesACluster() {
		return nil, errors.New("no cluster is configured; set KUBECONFIG, or pass --kubeconfig or --context")
	}
	// A command makes few calls at a time, so it needs no rate limit of its own.
	config.QPS = -1
	config.UserAgent = "node-cleanup-cli/" + Version
	c, err := kube.Connect(config)
	if err != nil {
		return nil, fmt.Errorf("connecting to %s: %w", config.Host, err)
	}
	c.Namespace = s.namespace
	return c, nil
}

func (s *session) restConfig() (*rest.Config, error) {
	// With a time-out among its overrides, the loader would not fall back on a pod's own ServiceAccount.
	// So the time-out is hidden from the loader, and set afterwards.
	timeout := *s.kubectl.Timeout
	*s.kubectl.Timeout = "0"
	config, err := s.kubectl.ToRESTConfig()
	*s.kubectl.Timeout = timeout
	if err != nil {
		return nil, err
	}
	config.Timeout, err = clientcmd.ParseTimeout(timeout)
	if err != nil {
		return nil, err
	}
	return config, nil
}

// namesACluster says whether a flag or the kubeconfig's current context picks a cluster.
func (s *session) namesACluster() bool {
	if *s.kubectl.Context != "" || *s.kubectl.APIServer != "" {
		return true
	}
	kubeconfig, _ := s.kubectl.ToRawKubeConfigLoader().RawConfig() // A kubeconfig that cannot be read names nothing.
	return kubeconfig.CurrentContext != ""
}

// task is a command's work on the cluster.
type task[R terminal.Report] func(context.Context, *kube.Client) (R, error)

// runAndPrint does a command's work within its time, with progress on stderr, and prints the result.
func runAndPrint[R terminal.Report](command *cobra.Command, s *session, work task[R]) (result R, err error) {
	c, err := s.connect()
	if err != nil {
		return result, err
	}
	ctx, cancel := context.WithTimeout(command.Context(), s.timeout)
	defer cancel()

	progress := terminal.StartProgress(command.ErrOrStderr(), time.Second)
	c.Progress = progress.Doing
	result, err = work(ctx, c)
	progress.Stop()

	switch {
	case err == nil:
		return result, s.format.Write(command.OutOrStdout(), result)
	case command.Context().Err() != nil:
		return result, interrupted()
	case ctx.Err() != nil:
		return result, fmt.Errorf("gave up after %s, which --timeout sets: %w", s.timeout, err)
	default:
		return result, err
	}
}
