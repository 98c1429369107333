package v1alpha1

// LibvirtSource asks one or more libvirt hosts.
// +kubebuilder:validation:XValidation:rule="has(self.secretRef)",message="secretRef is required, as in {secretRef: {name: libvirt}}"
type LibvirtSource struct {
	Credential `json:",inline"`
}
