package existence

import (
	"fmt"

	"k8s.io/apimachinery/pkg/types"

	"nodecleanup.dev/node-cleanup/internal/text"
)

// Trust is what the last survey showed.
type Trust struct {
	Surveyed bool
	// NeedsNoSurvey is true for a source that cannot be blind.
	NeedsNoSurvey bool
	// Asked is how many Ready Nodes were looked up, and Found how many of them were found.
	Asked, Found int
	// Blind names live Nodes that the sources miss. Pending names missed Nodes whose Lease has yet to tell.
	Blind, Pending []string
	// BlindToMemory is true if a Blind Node is missed by the id of its remembered machine.
	BlindToMemory bool
	// Stale lists live Nodes whose providerID names a machine that was replaced.
	Stale []StaleNode
	// Failure is why some Nodes could not be looked up.
	Failure string
	// Unidentified lists the Ready Nodes whose machine cannot be remembered.
	Unidentified []UnidentifiedNode
}

// UnidentifiedNode is a Ready Node with no remembered machine.
type UnidentifiedNode struct{ Name, Why string }

// Obstacle is why a source could not tell that a Ready Node's machine was gone, nor that of the Nodes like it.
type Obstacle struct{ Source, Node, Why string }

// StaleNode is a live Node whose providerID is out of date.
type StaleNode struct {
	Name string
	UID  types.UID
	// NewID is the machine that it runs on, if that was found.
	NewID string
}

// BlindMessage names the missed Nodes and the likely causes.
func (t Trust) BlindMessage(kind string) string {
	message := fmt.Sprintf("%s does not find %s, although the kubelet renews its Lease. ", kind, text.List(t.Blind, 3)) +
		"Check that the credential is for the right project, account and region, that it may see every machine, " +
		"and that the policy selects only Nodes of this source, with a providerID or matchBy keys that fit"
	if t.BlindToMemory {
		message += ". If it was an earlier credential that was wrong, so are the machines that it found: " +
			"give the Secret a new name, and they are found again"
	}
	return message
}

// PendingMessage names the missed Nodes that may have only just died.
func (t Trust) PendingMessage(kind string) string {
	return fmt.Sprintf("%s does not find the Ready Node %s, whose Lease has yet to show whether it lives", kind, text.List(t.Pending, 3))
}
