package controlplane

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/go-logr/logr"
	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/test/loopback"
)

// Options adapt a cluster.
type Options struct {
	// Progress is told of a first build. It may be nil.
	Progress io.Writer
	// NoControllerManager leaves Nodes, pods and volumes as the test writes them.
	NoControllerManager bool
	// DeletesNamespaces adds the controller without which a deleted namespace stays Terminating.
	DeletesNamespaces bool
	// Scheduler adds kube-scheduler, and the controllers that protect claims and volumes that are in use.
	Scheduler bool
	// APIServerFlags are set besides the usual ones.
	APIServerFlags map[string]string
	// NodeGrace is how long a Node may be silent before it is marked Unknown. The default is 4 s.
	NodeGrace time.Duration
}

// Cluster is a running control plane, with nothing installed.
type Cluster struct {
	// Config, Kubeconfig and the clients are the administrator's.
	Config     *rest.Config
	Kubeconfig string
	Client     client.WithWatch
	Clientset  kubernetes.Interface
	// Dir holds kubeconfigs and logs until Stop. Bin holds the programs, and Root is the checkout.
	Dir, Bin, Root string

	environment       *envtest.Environment
	controllerManager *Process
	scheduler         *Process
}

// Clusters start side by side, and setting the logger is not safe for that.
var silenceLogs = sync.OnceFunc(func() { log.SetLogger(logr.Discard()) })

// Start starts a cluster.
func Start(ctx context.Context, options Options) (cluster *Cluster, err error) {
	silenceLogs()
	c := &Cluster{}
	if c.Root, err = Root(); err != nil {
		return nil, err
	}
	if c.Bin, err = Binaries(ctx, cmp.Or[io.Writer](options.Progress, os.Stderr)); err != nil {
		return nil, err
	}
	if c.Dir, err = os.MkdirTemp("", "node-cleanup-"); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, c.Stop())
		}
	}()
	if err := c.startAPIServer(options); err != nil {
		return nil, err
	}
	if !options.NoControllerManager {
		err = c.startControllerManager(options)
	}
	if err == nil && options.Scheduler {
		err = c.startScheduler()
	}
	return c, err
}

func (c *Cluster) startAPIServer(options Options) (err error) {
	// Never an existing cluster, whatever the environment says: the tests delete Nodes.
	c.environment = &envtest.Environment{
		BinaryAssetsDirectory: c.Bin, UseExistingCluster: new(false),
		ControlPlaneStartTimeout: 2 * time.Minute, ControlPlaneStopTimeout: time.Minute,
	}
	if err := c.choosePorts(); err != nil {
		c.environment = nil
		return err
	}
	// With a folder of ours, the certificates outlast a restart.
	c.APIServer().CertDir = c.Dir
	flags := c.APIServer().Configure()
	// The endpoint reconciler cannot work on loopback, and a stop should not wait for watches.
	flags.Set("endpoint-reconciler-type", "none").Set("advertise-address", "127.0.0.1").Set("shutdown-watch-termination-grace-period", "1s")
	for name, value := range options.APIServerFlags {
		flags.Set(name, value)
	}
	if c.Config, err = c.environment.Start(); err != nil {
		c.environment = nil
		return fmt.Errorf("starting etcd and kube-apiserver: %w", err)
	}
	c.Config.QPS = -1

	scheme := runtime.NewScheme()
	if err := errors.Join(clientgoscheme.AddToScheme(scheme), v1alpha1.AddToScheme(scheme)); err != nil {
		return err
	}
	if c.Client, err = client.NewWithWatch(c.Config, client.Options{Scheme: scheme}); err != nil {
		return err
	}
	if c.Clientset, err = kubernetes.NewForConfig(c.Config); err != nil {
		return err
	}
	c.Kubeconfig, err = c.WriteKubeconfig("admin", c.Config)
	return err
}

// choosePorts leaves no port to envtest. Another server can take one of those before etcd or the API server has bound it.
func (c *Cluster) choosePorts() error {
	apiServer, apiServerErr := loopback.FreeAddress()
	etcdClients, clientsErr := loopback.FreeAddress()
	etcdPeers, peersErr := loopback.FreeAddress()
	if err := errors.Join(apiServerErr, clientsErr, peersErr); err != nil {
		return err
	}
	etcd := &envtest.Etcd{URL: &url.URL{Scheme: "http", Host: etcdClients}}
	etcd.Configure().Set("listen-peer-urls", "http://"+etcdPeers)
	c.environment.ControlPlane.Etcd = etcd

	var err error
	c.APIServer().Address, c.APIServer().Port, err = net.SplitHostPort(apiServer)
	return err
}

func (c *Cluster) startControllerManager(options Options) (err error) {
	grace := cmp.Or(options.NodeGrace, 4*time.Second)
	controllers := []string{
		"node-lifecycle-controller", "pod-garbage-collector-controller", "garbage-collector-controller", "disruption-controller", "taint-eviction-controller",
		"statefulset-controller", "persistentvolume-attach-detach-controller", "persistentvolume-binder-controller",
	}
	if options.Scheduler {
		controllers = append(controllers, "persistentvolumeclaim-protection-controller", "persistentvolume-protection-controller")
	}
	if options.DeletesNamespaces {
		controllers = append(controllers, "namespace-controller")
	}
	c.controllerManager, err = StartProcess(filepath.Join(c.Dir, "kube-controller-manager.log"), filepath.Join(c.Bin, "kube-controller-manager"),
		"--kubeconfig="+c.Kubeconfig, "--leader-elect=false", "--secure-port=0", "--kube-api-qps=200", "--kube-api-burst=300",
		"--node-monitor-period=500ms", "--node-monitor-grace-period="+grace.String(), "--node-startup-grace-period="+grace.String(),
		"--node-eviction-rate=100", "--secondary-node-eviction-rate=100", "--unhealthy-zone-threshold=1", "--large-cluster-size-threshold=0",
		"--pvclaimbinder-sync-period=1s", "--flex-volume-plugin-dir="+filepath.Join(c.Dir, "flex"),
		"--controllers="+strings.Join(controllers, ","))
	return err
}

func (c *Cluster) startScheduler() (err error) {
	c.scheduler, err = StartProcess(filepath.Join(c.Dir, "kube-scheduler.log"), filepath.Join(c.Bin, "kube-scheduler"),
		"--kubeconfig="+c.Kubeconfig, "--leader-elect=false", "--secure-port=0")
	return err
}

// APIServer lets a test stop kube-apiserver and start it again, at the same address.
func (c *Cluster) APIServer() *envtest.APIServer { return c.environment.ControlPlane.GetAPIServer() }

// Stop ends every process and removes Dir.
func (c *Cluster) Stop() error {
	if c.scheduler != nil {
		c.scheduler.Kill()
	}
	if c.controllerManager != nil {
		c.controllerManager.Kill()
	}
	var err error
	if c.environment != nil {
		err = c.environment.Stop()
	}
	return errors.Join(err, os.RemoveAll(c.Dir))
}

// Kubectl runs the real kubectl as the administrator, from the top of the checkout, and returns all its output.
func (c *Cluster) Kubectl(ctx context.Context, stdin string, args ...string) (string, error) {
	// A cache of its own each time, since an earlier one may not know the CRDs.
	cache, err := os.MkdirTemp(c.Dir, "kubectl")
	if err != nil {
		return "", err
	}
	flags := []string{"--kubeconfig", c.Kubeconfig, "--cache-dir", cache}
	command := exec.CommandContext(ctx, filepath.Join(c.Bin, "kubectl"), append(flags, args...)...)
	command.Dir, command.Stdin = c.Root, strings.NewReader(stdin)
	output, err := command.CombinedOutput()
	if err != nil {
		err = fmt.Errorf("kubectl %s: %w: %s", strings.Join(args, " "), err, output)
	}
	return string(output), err
}

// ServiceAccount returns a config with a real token of that ServiceAccount.
func (c *Cluster) ServiceAccount(ctx context.Context, namespace, name string) (*rest.Config, error) {
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(24 * 60 * 60))}}
	token, err := c.Clientset.CoreV1().ServiceAccounts(namespace).CreateToken(ctx, name, request, metav1.CreateOptions{})
	if err != nil {
		return nil, err
	}
	config := rest.AnonymousClientConfig(c.Config)
	config.BearerToken = token.Status.Token
	return config, nil
}

// WriteKubeconfig saves a config in Dir, and returns its path.
func (c *Cluster) WriteKubeconfig(name string, config *rest.Config) (string, error) {
	path := filepath.Join(c.Dir, name+".kubeconfig")
	return path, clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{"local": {Server: config.Host, CertificateAuthorityData: config.CAData}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: {ClientCertificateData: config.CertData, ClientKeyData: config.KeyData, Token: config.BearerToken}},
		Contexts:       map[string]*clientcmdapi.Context{"local": {Cluster: "local", AuthInfo: name}},
		CurrentContext: "local",
	}, path)
}
