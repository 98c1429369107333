package v1alpha1

// WebhookSource asks an inventory of your own.
// +kubebuilder:validation:XValidation:rule="has(self.secretRef)",message="secretRef is required, as in {secretRef: {name: webhook}}"
type WebhookSource struct {
	Credential `json:",inline"`

	// providerIDPrefixes start the providerIDs that the inventory owns, as in maas://.
	// Nodes with no providerID, or one of k3s://, rke2:// or talos://, are found through matchBy instead.
	// +optional
	// +listType=set
	// +kubebuilder:validation:MaxItems=16
	// +kubebuilder:validation:items:MaxLength=128
	// +kubebuilder:validation:items:Pattern=`^[a-zA-Z][-a-zA-Z0-9+.]*://\S*$`
	ProviderIDPrefixes []string `json:"providerIDPrefixes,omitempty"`

	// scope is sent with every request. It names a site, tenant or cluster to an inventory that holds several.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	Scope string `json:"scope,omitempty"`
}
