package controller

import (
	"context"
	"fmt"
	"net/http"
	"strings"

	"nodecleanup.dev/node-cleanup/internal/engine"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/internal/policy"
)

// fence refuses writes to the API server while mayWrite objects.
type fence struct {
	next      http.RoundTripper
	mayWrite  func() error
	namespace string
}

func (f fence) RoundTrip(request *http.Request) (*http.Response, error) {
	err := f.mayWrite()
	if err == nil || f.exempts(request) {
		return f.next.RoundTrip(request)
	}
	// A RoundTripper must close the body, even of a request that it does not send.
	if request.Body != nil {
		_ = request.Body.Close()
	}
	return nil, fmt.Errorf("not sent: %w", err)
}

// exempts says whether a replica may send the request without holding the leader Lease.
func (f fence) exempts(request *http.Request) bool {
	if request.Method == http.MethodGet {
		return true
	}
	exemptPaths := []string{
		// A standby guards its metrics with these reviews.
		"/apis/authentication.k8s.io/",
		"/apis/authorization.k8s.io/",
		// Only the leader election sends its events through the core API.
		"/api/v1/namespaces/" + f.namespace + "/events",
	}
	for _, path := range exemptPaths {
		// The API server's address may have a path of its own, which comes first.
		if strings.Contains(request.URL.Path, path) {
			return true
		}
	}
	return false
}

// fencedEtcd holds the one write that goes past the API server to the same rule.
type fencedEtcd struct {
	engine.Etcd
	mayWrite func() error
}

func (f fencedEtcd) RemoveEtcdMember(ctx context.Context, p *policy.Policy, node *nodes.Node, cluster []*nodes.Node, id string) error {
	if err := f.mayWrite(); err != nil {
		return err
	}
	return f.Etcd.RemoveEtcdMember(ctx, p, node, cluster, id)
}
