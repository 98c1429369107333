package oci

import (
	"context"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"nodecleanup.dev/node-cleanup/internal/infra"
)

const (
	terminated = "TERMINATED"
	// anyState lists instances whatever their state.
	anyState = ""
)

type instance struct {
	ID             string    `json:"id"`
	CompartmentID  string    `json:"compartmentId"`
	DisplayName    string    `json:"displayName"`
	LifecycleState string    `json:"lifecycleState"`
	TimeCreated    time.Time `json:"timeCreated"`
}

func (i instance) machine() infra.Machine {
	return infra.Machine{
		ID:       idPrefix + i.ID,
		Names:    []string{i.DisplayName},
		Created:  i.TimeCreated,
		State:    stateOf(i.LifecycleState),
		RawState: i.LifecycleState,
	}
}

func stateOf(lifecycleState string) infra.State {
	switch lifecycleState {
	case "PROVISIONING", "STARTING", "RUNNING", "MOVING", "CREATING_IMAGE":
		return infra.StateRunning
	case "STOPPING":
		return infra.StateHalted
	case "STOPPED":
		return infra.StateOff
	case terminated:
		return infra.StateTerminated
	}
	return infra.StateOther
}

// readInstance returns nil for an instance that is missing or hidden.
func (c *client) readInstance(ctx context.Context, id infra.ID) (*instance, error) {
	ocid := strings.TrimPrefix(id.Key, idPrefix)
	var found instance
	_, err := c.get(ctx, id.Scope, "/instances/"+url.PathEscape(ocid), nil, &found)
	switch {
	case isHiddenOrMissing(err):
		return nil, nil
	case err != nil:
		return nil, fmt.Errorf("reading the instance: %w", err)
	case found.ID != ocid:
		return nil, fmt.Errorf("reading the instance: %w", errIncomplete)
	}
	return &found, nil
}

// listInstances returns a compartment's instances in that state, or in any.
func (c *client) listInstances(ctx context.Context, region, compartment, state string) ([]instance, error) {
	query := url.Values{"compartmentId": {compartment}}
	if state != anyState {
		query.Set("lifecycleState", state)
	}
	listed, err := listAll[instance](ctx, c, region, "/instances", query)
	count := len(listed)
	listed = slices.DeleteFunc(listed, func(i instance) bool { return i.ID == "" })
	if err == nil && len(listed) < count {
		err = errIncomplete
	}
	if err != nil {
		return listed, fmt.Errorf("listing instances in %s, which needs read instances: %w", region, err)
	}
	return listed, nil
}
