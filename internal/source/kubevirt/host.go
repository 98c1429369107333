package kubevirt

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodecleanup.dev/node-cleanup/internal/source/connect"
)

// pageSize is small, since an instance lists every interface of its guest, and a busy Node has one for each pod.
const pageSize = 100

// hostCluster is one namespace of the cluster that runs the VMs.
type hostCluster struct {
	client    *http.Client
	server    string
	namespace string
}

// page is one page of a list.
type page[T any] struct {
	Kind     string          `json:"kind"`
	Metadata metav1.ListMeta `json:"metadata"`
	Items    []T             `json:"items"`
}

// list returns all of the namespace's objects of one of KubeVirt's kinds.
func list[T any](ctx context.Context, host *hostCluster, kind string) ([]T, error) {
	resource := strings.ToLower(kind) + "s"
	var all []T
	err := connect.EachPage(connect.MaxListed/pageSize, func(token string) (connect.Page, error) {
		body, err := host.readPage(ctx, resource, token)
		if err != nil {
			return connect.Page{}, err
		}
		var next page[T]
		if err := json.Unmarshal(body, &next); err != nil || next.Kind != kind+"List" {
			return connect.Page{}, fmt.Errorf("the host cluster's reply is no list of %s", resource)
		}
		all = append(all, next.Items...)
		return connect.Page{Entries: len(next.Items), Next: next.Metadata.Continue}, nil
	})
	return all, err
}

func (h *hostCluster) readPage(ctx context.Context, resource, token string) ([]byte, error) {
	query := url.Values{"limit": {fmt.Sprint(pageSize)}}
	if token != "" {
		query.Set("continue", token)
	}
	call := connect.Call{
		URL:    h.server + "/apis/kubevirt.io/v1/namespaces/" + h.namespace + "/" + resource + "?" + query.Encode(),
		Header: http.Header{"Accept": {"application/json"}},
	}
	reply, err := call.Send(ctx, h.client)
	if err != nil {
		return nil, fmt.Errorf("the host cluster: %w", err)
	}
	if reply.Status != http.StatusOK {
		return nil, h.refusal(resource, reply)
	}
	return reply.Body, nil
}

// refusal words a reply that is no list. None of them means that a VM is gone, not even a 404.
func (h *hostCluster) refusal(resource string, reply connect.Reply) error {
	switch reply.Status {
	case http.StatusUnauthorized:
		return fmt.Errorf("the host cluster refuses the kubeconfig's credential (HTTP %d); put a valid one in the Secret", reply.Status)
	case http.StatusForbidden:
		return fmt.Errorf("the kubeconfig's user may not list %s in the host cluster's namespace %s (HTTP %d); grant that, or set the source's namespace",
			resource, h.namespace, reply.Status)
	case http.StatusNotFound:
		return fmt.Errorf("the kubeconfig's server has no %s of kubevirt.io/v1 (HTTP %d); it must be the cluster that hosts the VMs", resource, reply.Status)
	}
	// A proxy's reply is no Status, and then there is no more to say.
	var status metav1.Status
	if json.Unmarshal(reply.Body, &status) != nil || status.Message == "" {
		return fmt.Errorf("the host cluster answered HTTP %d", reply.Status)
	}
	return fmt.Errorf("the host cluster answered HTTP %d: %s", reply.Status, status.Message)
}
