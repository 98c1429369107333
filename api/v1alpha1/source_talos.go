package v1alpha1

// TalosSource asks each Talos control plane for the members of the cluster.
type TalosSource struct {
	Credential `json:",inline"`

	// absentFor is how long a Node must be seen missing from the members before it is presumed gone.
	// +optional
	// +kubebuilder:default="20m"
	AbsentFor Duration `json:"absentFor,omitempty"`
}
