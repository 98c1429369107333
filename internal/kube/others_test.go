package kube

import (
	"slices"
	"strings"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/fake"
)

func TestOnlyALiveCloudControllersLeaseShowsOne(t *testing.T) {
	lease := func(name string, age time.Duration) *coordinationv1.Lease {
		return &coordinationv1.Lease{
			ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: name}, Spec: coordinationv1.LeaseSpec{RenewTime: &metav1.MicroTime{Time: time.Now().Add(-age)}},
		}
	}
	c := &Client{Clientset: fake.NewClientset(lease("kube-scheduler", 0), lease("cloud-controller-manager", 0), lease("old-cloud-controller-manager", time.Hour))}
	others, err := c.Others(t.Context())
	if err != nil || !slices.Equal(others.Leases, []string{"cloud-controller-manager"}) || !strings.Contains(others.Warning(), "shield.cloudControllers") {
		t.Errorf("got %+v, %v: %s", others, err, others.Warning())
	}
}
