package v1alpha1

// WebhookSource asks an inventory of your own.
// +kubebuilder:validation:XValidation:rule="has(self.secretRef)",message="secretRef is required, as in {secretRef: {name: webhook}}"
type WebhookSource struct {
	Credential `json:",inline"`
}
