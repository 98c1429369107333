package v1alpha1

// GCESource asks Google Compute Engine.
type GCESource struct {
	Credential `json:",inline"`

	// project is searched for a Node that has no gce:// providerID. Any other Node is looked up
	// in the project that its id names. The default is the credential's own project.
	// +optional
	// +kubebuilder:validation:MaxLength=128
	// +kubebuilder:validation:Pattern=`^([a-z0-9][-a-z0-9.]*:)?[a-z0-9][-a-z0-9]*$`
	Project string `json:"project,omitempty"`

	// zones narrows that search, so that an outage elsewhere does not hold cleanup up.
	// It must name every zone that such a Node can be in. The default is every zone.
	// +optional
	// +listType=set
	// +kubebuilder:validation:MaxItems=32
	// +kubebuilder:validation:items:MaxLength=63
	// +kubebuilder:validation:items:Pattern=`^[a-z]([-a-z0-9]*[a-z0-9])?$`
	Zones []string `json:"zones,omitempty"`

	// network is the name of the VPC network in which internal addresses match a Node.
	// Set it if other networks use the same addresses. The default is every network.
	// +optional
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z]([-a-z0-9]*[a-z0-9])?$`
	Network string `json:"network,omitempty"`
}
