package v1alpha1

// OCISource asks Oracle Cloud Infrastructure.
type OCISource struct {
	Credential `json:",inline"`

	// regions are searched for the machines of Nodes that have no OCID, as in eu-frankfurt-1.
	// The default is the credential's region.
	// +optional
	// +listType=set
	// +kubebuilder:validation:MaxItems=16
	// +kubebuilder:validation:items:MaxLength=63
	// +kubebuilder:validation:items:Pattern=`^[a-z]+(-[a-z0-9]+)*$`
	Regions []string `json:"regions,omitempty"`
	// compartments are the OCIDs of the compartments to search, without their children.
	// The default is compartment in the Secret.
	// +optional
	// +listType=set
	// +kubebuilder:validation:MaxItems=16
	// +kubebuilder:validation:items:MaxLength=255
	// +kubebuilder:validation:items:Pattern=`^ocid1\.(compartment|tenancy)\.[-a-z0-9.]+$`
	Compartments []string `json:"compartments,omitempty"`
}
