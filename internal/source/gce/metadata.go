package gce

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	"cloud.google.com/go/compute/metadata"

	"nodecleanup.dev/node-cleanup/internal/source/connect"
)

// metadataIdentity is the pod's GKE workload identity, or the VM's service account.
// The time-outs here cover the retries that Google's client makes by itself.
type metadataIdentity struct{ server *metadata.Client }

func (m metadataIdentity) token(ctx context.Context) (string, time.Duration, error) {
	ctx, cancel := context.WithTimeout(ctx, connect.CallTimeout)
	defer cancel()
	// google.ComputeTokenSource takes neither a client nor a context.
	body, err := m.server.GetWithContext(ctx, "instance/service-accounts/default/token")
	if err != nil {
		return "", 0, fmt.Errorf("%w; set secretRef, or give the operator a workload identity", explainMetadata(err))
	}
	var reply struct {
		AccessToken string `json:"access_token"`
		ExpiresIn   int32  `json:"expires_in"`
	}
	if err := json.Unmarshal([]byte(body), &reply); err != nil {
		return "", 0, errors.New("the metadata server's reply is not a token")
	}
	return reply.AccessToken, time.Duration(reply.ExpiresIn) * time.Second, nil
}

func (m metadataIdentity) project(ctx context.Context) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, connect.CallTimeout)
	defer cancel()
	project, err := m.server.ProjectIDWithContext(ctx)
	if err != nil {
		return "", explainMetadata(err)
	}
	return project, nil
}

// explainMetadata leaves out the reply's body, which the client's errors quote.
func explainMetadata(err error) error {
	if refusal, ok := errors.AsType[*metadata.Error](err); ok {
		return fmt.Errorf("the metadata server answered %d", refusal.Code)
	}
	if _, ok := errors.AsType[metadata.NotDefinedError](err); ok {
		return fmt.Errorf("the metadata server answered %d", http.StatusNotFound)
	}
	return fmt.Errorf("asking the metadata server: %w", connect.WithoutURL(err))
}
