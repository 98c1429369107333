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

func newSession(command *cobra.Command) *session {
	s := &session{kubectl: genericclioptions.NewConfigFlags(false)}
	// The namespace is the operator's and not the context's, and nothing is cached.
	s.kubectl.Namespace, s.kubectl.CacheDir = nil, nil
	*s.kubectl.Timeout = requestTimeout.String()
	flags := command.Flags()
	s.kubectl.AddFlags(flags)
	flags.VisitAll(func(flag *pflag.Flag) { flag.Annotations = map[string][]string{KubectlFlag: nil} })
	flags.StringVarP(&s.namespace, "namespace", "n", "", "Namespace of the operator. The default is that of its Deployment, or else "+kube.DefaultNamespace+".")
	flags.DurationVar(&s.timeout, "timeout", 5*time.Minute, "Give up after this long.")
	addFormatFlag(command, &s.format)
	complete(command, "context", s.contextNames)
	command.ValidArgsFunction = cobra.NoFileCompletions
	command.SetUsageFunc(briefUsage)
	return s
}

func addFormatFlag(command *cobra.Command, format *terminal.Format) {
	command.Flags().VarP(format, "output", "o", "Print json or yaml in place of text.")
	complete(command, "output", cobra.FixedCompletions([]string{string(terminal.JSON), string(terminal.YAML)}, cobra.ShellCompDirectiveNoFileComp))
}

// briefUsage keeps kubectl's twenty flags from burying a command's own.
func briefUsage(command *cobra.Command) error {
	own := pflag.NewFlagSet("", pflag.ContinueOnError)
	command.Flags().VisitAll(func(flag *pflag.Flag) {
		if _, kubectls := flag.Annotations[KubectlFlag]; !kubectls {
			own.AddFlag(flag)
		}
	})
	_, err := fmt.Fprintf(command.OutOrStderr(), "Usage:\n  %s\n\nExamples:\n%s\n\nFlags:\n%s\nkubectl's own flags work too, such as --kubeconfig, --context, --as and --request-timeout.\n",
		command.UseLine(), strings.ReplaceAll(command.Example, "node-cleanup ", command.Root().DisplayName()+" "), own.FlagUsagesWrapped(110))
	return err
}

func (s *session) connect() (*kube.Client, error) {
	// The libraries' own logs would repeat our errors, unfiltered.
	log.SetLogger(logr.Discard())
	klog.SetLogger(logr.Discard())
	// With a time-out among its overrides, the loader would not fall back on a pod's own ServiceAccount.
	timeout := *s.kubectl.Timeout
	*s.kubectl.Timeout = "0"
	config, err := s.kubectl.ToRESTConfig()
	if *s.kubectl.Timeout = timeout; err == nil {
		config.Timeout, err = clientcmd.ParseTimeout(timeout)
	}
	if err != nil {
		return nil, fmt.Errorf("finding the cluster: %w", err)
	}
	// Left to itself, the loader falls back on an old local default.
	if raw, _ := s.kubectl.ToRawKubeConfigLoader().RawConfig(); config.Host == clientcmd.ClusterDefaults.Server && raw.CurrentContext+*s.kubectl.Context+*s.kubectl.APIServer == "" {
		return nil, errors.New("no cluster is configured; set KUBECONFIG, or pass --kubeconfig or --context")
	}
	// A command makes one call at a time.
	config.QPS, config.UserAgent = -1, "node-cleanup-cli/"+Version
	c, err := kube.Connect(config)
	if err != nil {
		return nil, fmt.Errorf("connecting to %s: %w", config.Host, err)
	}
	c.Namespace = s.namespace
	return c, nil
}

// report does a command's work within its time, with progress on stderr, and prints the result.
func report[R terminal.Report](command *cobra.Command, s *session, work func(context.Context, *kube.Client) (R, error)) (result R, err error) {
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
		return result, exit{exitInterrupted, errors.New("interrupted")}
	case ctx.Err() != nil:
		return result, fmt.Errorf("gave up after %s, which --timeout sets: %w", s.timeout, err)
	}
	return result, err
}

// objectIf turns a finding that has been printed into its exit code.
func objectIf(found bool) error {
	if found {
		return exit{code: exitObjection}
	}
	return nil
}
