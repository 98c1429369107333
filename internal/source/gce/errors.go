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
	var decoded struct{ Error googleapi.Error }
	if reply.StatusCode != http.StatusForbidden || json.Unmarshal(body, &decoded) != nil {
		return time.Time{}
	}
	if reason := reasonOf(&decoded.Error); reason == "rateLimitExceeded" || reason == "userRateLimitExceeded" {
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
	return ok && refusal.Code == http.StatusNotFound && reasonOf(refusal) == "notFound" &&
		strings.Contains(refusal.Message, "/zones/"+place.zone+"/instances/"+name+"'")
}

// explain words an error without the URL and the reply's text, which vary and can echo a credential.
func explain(scope string, err error) error {
	refusal, ok := errors.AsType[*googleapi.Error](err)
	if !ok {
		return fmt.Errorf("asking Compute Engine about %s: %w", scope, connect.WithoutURL(err))
	}
	reason, fix := reasonOf(refusal), ""
	switch {
	case reason == "":
		reason = "without an error of its own"
	case reason == "accessNotConfigured":
		fix = "; enable the Compute Engine API"
	case reason == "insufficientPermissions":
		fix = "; give the VM the compute.readonly access scope, or use a key: with hostNetwork, a pod has the VM's account and no workload identity"
	case refusal.Code == http.StatusUnauthorized:
		fix = "; check the credential"
	case refusal.Code == http.StatusForbidden:
		fix = "; grant compute.instances.get and compute.instances.list on the project"
	case refusal.Code == http.StatusNotFound, refusal.Code == http.StatusBadRequest:
		fix = "; check the project and zone"
	}
	return fmt.Errorf("asking Compute Engine about %s: it answered %d %s%s", scope, refusal.Code, reason, fix)
}
