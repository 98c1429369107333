package v1alpha1

// OpenStackSource asks OpenStack Nova.
// +kubebuilder:validation:XValidation:rule="has(self.secretRef)",message="secretRef is required, as in {secretRef: {name: openstack}}"
type OpenStackSource struct {
	Credential `json:",inline"`
}
