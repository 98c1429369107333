package v1alpha1

// KubeVirtSource asks the cluster that hosts the VMs, which runs KubeVirt or Harvester.
// +kubebuilder:validation:XValidation:rule="has(self.secretRef)",message="secretRef is required, as in {secretRef: {name: kubevirt}}"
type KubeVirtSource struct {
	Credential `json:",inline"`

	// namespace is the host cluster's namespace that holds the VMs. The default is the one that the Secret names.
	// +optional
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	Namespace string `json:"namespace,omitempty"`
}
