package v1alpha1

// RedfishSource reads the power state of servers from their BMCs, which the Secret's key bmcs.yaml lists.
// +kubebuilder:validation:XValidation:rule="has(self.secretRef)",message="secretRef is required, as in {secretRef: {name: redfish}}"
type RedfishSource struct {
	Credential `json:",inline"`
}
