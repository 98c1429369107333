// Package holds takes a held record's message apart again, for the commands to show hold by hold.
package holds

import (
	"slices"
	"strconv"
	"strings"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
)

// Hold is one hold of one Node.
type Hold struct {
	Name v1alpha1.Hold `json:"name"`
	// Why includes the way out, where that is no approval.
	Why string `json:"why"`
	// Approvable is false also for those cases of a hold that no approval lifts, such as the last control plane.
	Approvable bool `json:"approvable"`
}

// Of returns a record's holds. The operator alone knows which cases can be approved, and names them in the command that ends its message.
func Of(status *v1alpha1.NodeCleanupStatus) []Hold {
	if status.Phase != v1alpha1.PhaseHeld {
		return nil
	}
	rest, command := cutLast(status.Message, " To approve, run: ")
	holds := make([]Hold, len(status.Holds))
	// From the end, since a provider's words come first and may hold anything.
	for i, name := range slices.Backward(status.Holds) {
		holds[i] = Hold{Name: name, Approvable: name.Approvable() && strings.Contains(command, strconv.Quote(string(name)))}
		rest, holds[i].Why = cutLast(rest, " "+string(name)+": ")
	}
	return holds
}

func cutLast(s, separator string) (before, after string) {
	if i := strings.LastIndex(s, separator); i >= 0 {
		return s[:i], s[i+len(separator):]
	}
	return s, ""
}

// Join lists names.
func Join(names []v1alpha1.Hold) string {
	words := make([]string, len(names))
	for i, name := range names {
		words[i] = string(name)
	}
	return strings.Join(words, ", ")
}

// Names returns the names of the holds.
func Names(holds []Hold) []v1alpha1.Hold {
	names := make([]v1alpha1.Hold, len(holds))
	for i, hold := range holds {
		names[i] = hold.Name
	}
	return names
}
