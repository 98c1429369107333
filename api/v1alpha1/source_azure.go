package v1alpha1

// AzureSource asks Azure.
type AzureSource struct {
	Credential `json:",inline"`

	// subscription is the id of the subscription that holds resourceGroups.
	// The default is subscriptionId in the Secret.
	// +optional
	// +kubebuilder:validation:MaxLength=36
	// +kubebuilder:validation:Pattern=`^[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}$`
	Subscription string `json:"subscription,omitempty"`
	// resourceGroups are searched for the machines of Nodes that have no azure:// providerID.
	// The default is resourceGroup in the Secret.
	// +optional
	// +listType=set
	// +kubebuilder:validation:MaxItems=16
	// +kubebuilder:validation:items:MaxLength=90
	// +kubebuilder:validation:items:Pattern=`^[-_.()\p{L}\p{Nd}]*[-_()\p{L}\p{Nd}]$`
	ResourceGroups []string `json:"resourceGroups,omitempty"`
}
