package v1alpha1

// OpenStackSource asks OpenStack Nova.
// +kubebuilder:validation:XValidation:rule="has(self.secretRef)",message="secretRef is required, as in {secretRef: {name: openstack}}"
type OpenStackSource struct {
	Credential `json:",inline"`

	// cloud names the entry of clouds.yaml to use, if the file has several.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	Cloud string `json:"cloud,omitempty"`

	// regions are searched for a Node whose providerID names no region. A Node whose providerID
	// names another is left to other sources. The default is the Secret's region, or else every region.
	// +optional
	// +listType=set
	// +kubebuilder:validation:MaxItems=16
	// +kubebuilder:validation:items:MaxLength=255
	// +kubebuilder:validation:items:Pattern=`^[^/]+$`
	Regions []string `json:"regions,omitempty"`

	// projectID is the project that holds the servers. If it is set, a credential for any other project is refused.
	// +optional
	// +kubebuilder:validation:MaxLength=64
	// +kubebuilder:validation:Pattern=`^[-_A-Za-z0-9]*$`
	ProjectID string `json:"projectID,omitempty"`
}
