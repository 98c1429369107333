package v1alpha1

// Annotations that users set.
const (
	// AnnotationOptOut on a Node keeps it, with any value but "false".
	AnnotationOptOut = "nodecleanup.dev/opt-out"
	// AnnotationOptOutUntil on a Node keeps it until an RFC 3339 time, or through a UTC date.
	AnnotationOptOutUntil = "nodecleanup.dev/opt-out-until"
	// AnnotationProviderID on a Node names its machine, in place of spec.providerID.
	AnnotationProviderID = "nodecleanup.dev/provider-id"
	// AnnotationPaused on a policy makes it act as DryRun, with any value but "false".
	AnnotationPaused = "nodecleanup.dev/paused"
)

// Marks that the operator leaves on Nodes and their Leases.
const (
	// AnnotationCordoned says that the Node's cordon is ours to undo.
	AnnotationCordoned = "nodecleanup.dev/cordoned"
	// AnnotationRestoredFrom names the record from which the Node was created again.
	AnnotationRestoredFrom = "nodecleanup.dev/restored-from"
	// LabelKeptFor, on a Lease in kube-node-lease, has the UID of the deleted Node for which the operator keeps that Lease.
	LabelKeptFor = "nodecleanup.dev/kept-for"
	// TaintValue is the value of every taint that is ours to undo.
	TaintValue = "node-cleanup"
)
