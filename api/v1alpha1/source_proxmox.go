package v1alpha1

// ProxmoxSource asks Proxmox VE.
// +kubebuilder:validation:XValidation:rule="has(self.secretRef)",message="secretRef is required, as in {secretRef: {name: proxmox}}"
type ProxmoxSource struct {
	Credential `json:",inline"`
}
