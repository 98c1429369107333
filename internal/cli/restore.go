package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/lifecycle"
	"nodecleanup.dev/node-cleanup/internal/restore"
)

func newRestoreCommand() *cobra.Command {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	command := &cobra.Command{
		Use:   "restore NODE",
		Short: "Create a deleted Node again from its record",
		Args:  cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			ctx, cancel := context.WithTimeout(command.Context(), time.Minute)
			defer cancel()
			config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{}).ClientConfig()
			if err != nil {
				return err
			}
			clientset, err := kubernetes.NewForConfig(config)
			if err != nil {
				return err
			}
			scheme := runtime.NewScheme()
			if err := v1alpha1.AddToScheme(scheme); err != nil {
				return err
			}
			records, err := client.New(config, client.Options{Scheme: scheme})
			if err != nil {
				return err
			}
			var history v1alpha1.NodeCleanupList
			if err := records.List(ctx, &history, client.MatchingFields{"spec.nodeName": args[0]}); err != nil {
				return err
			}
			record := restore.Latest(history.Items)
			if record == nil {
				return fmt.Errorf("there is no record of a deleted Node named %s; restart the kubelet on the machine, and it registers a new Node", args[0])
			}
			if _, err := restore.Node(ctx, clientset, record, history.Items, time.Now()); err != nil {
				return err
			}
			err = retry.RetryOnConflict(retry.DefaultRetry, func() error {
				if err := records.Get(ctx, client.ObjectKeyFromObject(record), record); err != nil {
					return err
				}
				lifecycle.MarkRestored(&record.Status, time.Now())
				return records.Status().Update(ctx, record)
			})
			if err != nil {
				return err
			}
			_, err = fmt.Fprintf(command.OutOrStdout(), "node/%s restored from the record %s\n", args[0], record.Name)
			return err
		},
	}
	command.Flags().StringVar(&rules.ExplicitPath, "kubeconfig", "", "Path to a kubeconfig.")
	return command
}
