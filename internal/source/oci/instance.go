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

const terminated = "TERMINATED"

type instance struct {
	ID             string    `json:"id"`
	CompartmentID  string    `json:"compartmentId"`
	DisplayName    string    `json:"displayName"`
	LifecycleState string    `json:"lifecycleState"`
	TimeCreated    time.Time `json:"timeCreated"`
}

func (i instance) machine() infra.Machine {
	machine := infra.Machine{ID: idPrefix + i.ID, Names: []string{i.DisplayName}, Created: i.TimeCreated, RawState: i.LifecycleState}
	switch i.LifecycleState {
	case "PROVISIONING", "STARTING", "RUNNING", "MOVING", "CREATING_IMAGE":
		machine.State = infra.StateRunning
	case "STOPPING":
		machine.State = infra.StateHalted
	case "STOPPED":
		machine.State = infra.StateOff
	case terminated:
		machine.State = infra.StateTerminated
	}
	return machine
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
	if state != "" {
		query.Set("lifecycleState", state)
	}
	listed, err := listAll[instance](ctx, c, region, "/instances", query)
	count := len(listed)
	if listed = slices.DeleteFunc(listed, func(i instance) bool { return i.ID == "" }); err == nil && len(listed) < count {
		err = errIncomplete
	}
	if err != nil {
		return listed, fmt.Errorf("listing instances in %s, which needs read instances: %w", region, err)
	}
	return listed, nil
}
