package v1alpha1

// GCESource asks Google Compute Engine.
type GCESource struct {
	Credential `json:",inline"`
}
