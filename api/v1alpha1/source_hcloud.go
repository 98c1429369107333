package v1alpha1

// HCloudSource asks Hetzner Cloud.
// +kubebuilder:validation:XValidation:rule="has(self.secretRef)",message="secretRef is required, as in {secretRef: {name: hcloud}}"
type HCloudSource struct {
	Credential `json:",inline"`

	// network is the name or id of the cluster's private network. Private addresses
	// in other networks then match no Node, and no server counts as gone unless the
	// token's project has this network. Quote an id, as in "4711".
	// +optional
	// +kubebuilder:validation:MaxLength=128
	// +kubebuilder:validation:Pattern=`^\S(.*\S)?$`
	Network string `json:"network,omitempty"`
}
