package gce

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"nodecleanup.dev/node-cleanup/internal/source/connect"
)

// metadataIdentity is the pod's GKE workload identity, or the VM's service account.
// Google's own metadata client is not used, as its retries cannot be turned off.
type metadataIdentity struct {
	client *http.Client
	host   string
}

func (m metadataIdentity) token(ctx context.Context) (string, time.Duration, error) {
	body, err := m.get(ctx, "instance/service-accounts/default/token")
	if err != nil {
		return "", 0, fmt.Errorf("%w; set secretRef, or give the operator a workload identity", err)
	}
	var reply struct {
		AccessToken string `json:"access_token"`
		ExpiresIn   int32  `json:"expires_in"`
	}
	if err := json.Unmarshal(body, &reply); err != nil {
		return "", 0, errors.New("the metadata server's reply is not a token")
	}
	return reply.AccessToken, time.Duration(reply.ExpiresIn) * time.Second, nil
}

func (m metadataIdentity) project(ctx context.Context) (string, error) {
	body, err := m.get(ctx, "project/project-id")
	return strings.TrimSpace(string(body)), err
}

func (m metadataIdentity) get(ctx context.Context, path string) ([]byte, error) {
	call := connect.Call{
		URL:    "http://" + m.host + "/computeMetadata/v1/" + path,
		Header: http.Header{"Metadata-Flavor": {"Google"}},
	}
	reply, err := call.Send(ctx, m.client)
	if err != nil {
		return nil, fmt.Errorf("asking the metadata server: %w", err)
	}
	if reply.Status != http.StatusOK {
		return nil, fmt.Errorf("the metadata server answered %d", reply.Status)
	}
	return reply.Body, nil
}
