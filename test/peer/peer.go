// Package peer runs the node lifecycle controller of k8s.io/cloud-provider, which every
// cloud controller manager embeds, against Hetzner Cloud's API.
package peer

import (
	"context"
	"errors"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	cloudprovider "k8s.io/cloud-provider"
	"k8s.io/cloud-provider/controllers/nodelifecycle"
	controllermetrics "k8s.io/component-base/metrics/prometheus/controllers"

	"nodecleanup.dev/node-cleanup/test/loopback"
)

// Options are the controller's settings.
type Options struct {
	Endpoint, Token string
	// Selector limits it to some Nodes.
	Selector string
	Period   time.Duration
	Workers  int
}

// Run runs the controller until the context ends.
func Run(ctx context.Context, clientset kubernetes.Interface, options Options) error {
	factory := informers.NewSharedInformerFactoryWithOptions(clientset, 0, informers.WithTweakListOptions(func(o *metav1.ListOptions) { o.LabelSelector = options.Selector }))
	api := hcloud.NewClient(hcloud.WithEndpoint(options.Endpoint), hcloud.WithToken(options.Token),
		hcloud.WithHTTPClient(&http.Client{Transport: &http.Transport{DialContext: loopback.Dial, MaxIdleConnsPerHost: options.Workers}, Timeout: time.Minute}))
	controller, err := nodelifecycle.NewCloudNodeLifecycleController(factory.Core().V1().Nodes(), clientset, cloud{api: api}, options.Period, options.Workers)
	if err != nil {
		return err
	}
	factory.Start(ctx.Done())
	defer factory.Shutdown()
	factory.WaitForCacheSync(ctx.Done())
	controller.Run(ctx, controllermetrics.NewControllerManagerMetrics("peer"))
	return nil
}

// cloud reads one server for each question. The controller uses none of the embedded interface's other methods.
type cloud struct {
	cloudprovider.Interface
	api *hcloud.Client
}

func (c cloud) Instances() (cloudprovider.Instances, bool)     { return nil, false }
func (c cloud) InstancesV2() (cloudprovider.InstancesV2, bool) { return c, true }

func (c cloud) server(ctx context.Context, node *corev1.Node) (*hcloud.Server, error) {
	id, err := strconv.ParseInt(strings.TrimPrefix(node.Spec.ProviderID, "hcloud://"), 10, 64)
	if err != nil {
		return nil, err
	}
	server, _, err := c.api.Server.GetByID(ctx, id)
	return server, err
}

func (c cloud) InstanceExists(ctx context.Context, node *corev1.Node) (bool, error) {
	server, err := c.server(ctx, node)
	return server != nil, err
}

func (c cloud) InstanceShutdown(ctx context.Context, node *corev1.Node) (bool, error) {
	server, err := c.server(ctx, node)
	return server != nil && server.Status == hcloud.ServerStatusOff, err
}

func (c cloud) InstanceMetadata(context.Context, *corev1.Node) (*cloudprovider.InstanceMetadata, error) {
	return nil, errors.New("the Node has no providerID")
}
