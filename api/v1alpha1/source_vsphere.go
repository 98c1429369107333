package v1alpha1

// VSphereSource asks one or more vCenters.
// +kubebuilder:validation:XValidation:rule="has(self.secretRef)",message="secretRef is required, as in {secretRef: {name: vsphere}}"
type VSphereSource struct {
	Credential `json:",inline"`

	// seesEveryVM states that no permission hides a VM of the policy's Nodes from the account.
	// Without it, a VM can be proved gone only if it was found while its Node was Ready.
	// +optional
	SeesEveryVM bool `json:"seesEveryVM,omitempty"`
}
