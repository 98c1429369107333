package v1alpha1

// ProxmoxSource asks Proxmox VE.
// +kubebuilder:validation:XValidation:rule="has(self.secretRef)",message="secretRef is required, as in {secretRef: {name: proxmox}}"
type ProxmoxSource struct {
	Credential `json:",inline"`

	// regions limits the source to those of the Secret's clusters. The default is all of them.
	// +optional
	// +listType=set
	// +kubebuilder:validation:MaxItems=16
	// +kubebuilder:validation:items:MaxLength=255
	// +kubebuilder:validation:items:Pattern=`^[^/]+$`
	Regions []string `json:"regions,omitempty"`
}
