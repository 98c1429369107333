package kube

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metainternalversion "k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/cache"

	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// Run watches the Nodes until the context ends.
func (c *NodeCache) Run(ctx context.Context, clientset kubernetes.Interface) {
	// The typed client speaks protobuf, which decodes several times faster than JSON.
	api := clientset.CoreV1().Nodes()
	watcher := &cache.ListWatch{ListWithContextFunc: listSummaries(api), WatchFuncWithContext: api.Watch}
	cache.NewReflectorWithOptions(watcher, &corev1.Node{}, c, cache.ReflectorOptions{Name: "nodes"}).RunWithContext(ctx)
}

// listSummaries serves where the API server cannot stream a list. The reflector's own would hold every Node whole.
func listSummaries(api typedcorev1.NodeInterface) cache.ListWithContextFunc {
	return func(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) {
		all := &metainternalversion.List{}
		page := func(ctx context.Context, options metav1.ListOptions) (*corev1.NodeList, error) {
			list, err := api.List(ctx, options)
			if err == nil {
				all.ResourceVersion = list.ResourceVersion
			}
			return list, err
		}
		return all, Each(ctx, page, metav1.ListOptions{}, func(node *corev1.Node) { all.Items = append(all.Items, summary{nodes.From(node)}) })
	}
}
