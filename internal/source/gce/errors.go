package gce

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"google.golang.org/api/googleapi"

	"nodecleanup.dev/node-cleanup/internal/source/connect"
)

// throttlePause is the period of Compute Engine's rate quotas.
const throttlePause = time.Minute

// throttled recognises the 403 that Compute Engine sends in place of a 429.
func throttled(reply *http.Response, body []byte, now time.Time) time.Time {
	if reply.StatusCode != http.StatusForbidden {
		return time.Time{}
	}
	var decoded struct{ Error googleapi.Error }
	if err := json.Unmarshal(body, &decoded); err != nil {
		return time.Time{}
	}
	reason := reasonOf(&decoded.Error)
	if reason == "rateLimitExceeded" || reason == "userRateLimitExceeded" {
		return now.Add(throttlePause)
	}
	return time.Time{}
}

func reasonOf(refusal *googleapi.Error) string {
	if len(refusal.Errors) == 0 {
		return ""
	}
	return refusal.Errors[0].Reason
}

// isInstanceNotFound looks for the instance's path, as a missing project or zone has the same status and reason.
func isInstanceNotFound(err error, place location, name string) bool {
	refusal, ok := errors.AsType[*googleapi.Error](err)
	if !ok {
		return false
	}
	if refusal.Code != http.StatusNotFound || reasonOf(refusal) != "notFound" {
		return false
	}
	return strings.Contains(refusal.Message, "/zones/"+place.zone+"/instances/"+name+"'")
}

// explain words an error without the URL and the reply's text, which vary and can echo a credential.
func explain(scope string, err error) error {
	refusal, ok := errors.AsType[*googleapi.Error](err)
	if !ok {
		return fmt.Errorf("asking Compute Engine about %s: %w", scope, connect.WithoutURL(err))
	}
	reason := reasonOf(refusal)
	if reason == "" {
		return fmt.Errorf("asking Compute Engine about %s: it answered %d without an error of its own", scope, refusal.Code)
	}
	return fmt.Errorf("asking Compute Engine about %s: it answered %d %s%s", scope, refusal.Code, reason, fixFor(refusal.Code, reason))
}

func fixFor(status int, reason string) string {
	switch reason {
	case "accessNotConfigured":
		return "; enable the Compute Engine API"
	case "insufficientPermissions":
		return "; give the VM the compute.readonly access scope, or use a key: with hostNetwork, a pod has the VM's account and no workload identity"
	}
	switch status {
	case http.StatusUnauthorized:
		return "; check the credential"
	case http.StatusForbidden:
		return "; grant compute.instances.get and compute.instances.list on the project"
	case http.StatusNotFound, http.StatusBadRequest:
		return "; check the project and zone"
	}
	return ""
}
