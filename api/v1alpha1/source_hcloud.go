package v1alpha1

// HCloudSource asks Hetzner Cloud.
// +kubebuilder:validation:XValidation:rule="has(self.secretRef)",message="secretRef is required, as in {secretRef: {name: hcloud}}"
type HCloudSource struct {
	Credential `json:",inline"`
}
