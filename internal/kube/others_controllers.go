package kube

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"nodecleanup.dev/node-cleanup/internal/nodes"
)

var (
	// cloudControllerName matches the names that the makers give a cloud controller manager's workload or image.
	cloudControllerName = regexp.MustCompile(`cloud-controller-manager|harvester-cloud-provider|vsphere-cpi|cloud-provider-vsphere`)
	// harmlessLease matches the Leases of the controllers of k3s and RKE2, which never delete a Node, and of Talos, which by default does not.
	harmlessLease = regexp.MustCompile(`^(k3s|rke2)-cloud-controller-manager$|^cloud-controller-manager-talos$`)
	// controllersFlag finds the flag's value among a container's words, which may be one line for a shell.
	controllersFlag = regexp.MustCompile(`--controllers[= ]+["']?([^\s"']+)`)
)

// cloudController is a container that runs a cloud controller manager.
type cloudController struct {
	// workload is as in "Deployment kube-system/ccm".
	workload     string
	deletesNodes bool
}

// findCloudControllers goes by workloads and by Leases. Hetzner's controller holds no Lease, and a managed cluster's has no workload.
func (c *Client) findCloudControllers(ctx context.Context, others *Others) error {
	controllers, workloadsErr := c.cloudControllerWorkloads(ctx)
	for _, controller := range controllers {
		if controller.deletesNodes {
			others.Workloads = append(others.Workloads, controller.workload)
		}
	}
	leases, leasesErr := c.cloudControllerLeases(ctx)
	// A Lease does not show its holder's flags. So it is a sign only if no workload accounts for it.
	if len(leases) > len(controllers) {
		others.Leases = leases
	}
	return cmp.Or(workloadsErr, leasesErr)
}

func (c *Client) cloudControllerWorkloads(ctx context.Context) ([]cloudController, error) {
	var found []cloudController
	apps := c.Clientset.AppsV1()
	deploymentsErr := Each(ctx, apps.Deployments(metav1.NamespaceAll).List, metav1.ListOptions{}, func(deployment *appsv1.Deployment) {
		if ptr.Deref(deployment.Spec.Replicas, 1) > 0 {
			found = append(found, cloudControllersIn("Deployment", deployment, deployment.Spec.Template.Spec)...)
		}
	})
	daemonSetsErr := Each(ctx, apps.DaemonSets(metav1.NamespaceAll).List, metav1.ListOptions{}, func(set *appsv1.DaemonSet) {
		found = append(found, cloudControllersIn("DaemonSet", set, set.Spec.Template.Spec)...)
	})
	return found, cmp.Or(deploymentsErr, daemonSetsErr)
}

// cloudControllersIn returns the workload's cloud controller manager, if it has one for this cluster.
func cloudControllersIn(kind string, workload metav1.Object, pod corev1.PodSpec) []cloudController {
	for i, container := range pod.Containers {
		// A workload's name speaks only for its first container, since the others may be sidecars.
		isNamedSo := i == 0 && cloudControllerName.MatchString(workload.GetName())
		if !isNamedSo && !cloudControllerName.MatchString(container.Image) {
			continue
		}
		words := strings.Join(slices.Concat(container.Command, container.Args), " ")
		servesOtherCluster := workload.GetNamespace() != metav1.NamespaceSystem && strings.Contains(words, "--kubeconfig")
		if servesOtherCluster {
			continue
		}
		controller := cloudController{
			workload:     kind + " " + workload.GetNamespace() + "/" + workload.GetName(),
			deletesNodes: runsNodeLifecycle(words),
		}
		// Talos's controller has a Lease that is never a sign, so it must not account for another's.
		if !controller.deletesNodes && strings.Contains(container.Image, "talos") {
			continue
		}
		return []cloudController{controller}
	}
	return nil
}

// runsNodeLifecycle reads --controllers as k8s.io/cloud-provider does: a controller's own name wins over "*", which is the default.
func runsNodeLifecycle(words string) bool {
	flags := controllersFlag.FindAllStringSubmatch(words, -1)
	if len(flags) == 0 {
		return true
	}
	var names []string
	for _, flag := range flags {
		names = append(names, strings.Split(flag[1], ",")...)
	}
	for _, name := range names {
		switch strings.TrimSuffix(name, "-controller") {
		case "cloud-node-lifecycle":
			return true
		case "-cloud-node-lifecycle":
			return false
		}
	}
	// A variable may stand for any list.
	return slices.ContainsFunc(names, func(name string) bool { return name == "*" || strings.Contains(name, "$") })
}

func (c *Client) cloudControllerLeases(ctx context.Context) (names []string, _ error) {
	leases := c.Clientset.CoordinationV1().Leases(metav1.NamespaceSystem)
	err := Each(ctx, leases.List, metav1.ListOptions{}, func(lease *coordinationv1.Lease) {
		if !strings.Contains(lease.Name, "cloud-controller-manager") || harmlessLease.MatchString(lease.Name) {
			return
		}
		if nodes.LeaseFrom(lease).Recent(time.Now()) {
			names = append(names, lease.Name)
		}
	})
	return names, err
}
