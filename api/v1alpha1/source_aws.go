package v1alpha1

// AWSSource asks Amazon EC2.
type AWSSource struct {
	Credential `json:",inline"`

	// regions are searched for a Node whose providerID names no zone. Any other Node is looked up
	// in its zone's region. The default is the region in the Secret, or the operator's AWS_REGION.
	// +optional
	// +listType=set
	// +kubebuilder:validation:MaxItems=16
	// +kubebuilder:validation:items:MaxLength=32
	// +kubebuilder:validation:items:Pattern=`^[a-z]{2,4}(-[a-z]+){1,2}-[0-9]{1,2}$`
	Regions []string `json:"regions,omitempty"`

	// vpcIDs are the VPCs in which private addresses and private DNS names match a Node.
	// Set it if other VPCs use the same addresses. The default is every VPC.
	// +optional
	// +listType=set
	// +kubebuilder:validation:MaxItems=16
	// +kubebuilder:validation:items:MaxLength=21
	// +kubebuilder:validation:items:Pattern=`^vpc-([0-9a-f]{8}|[0-9a-f]{17})$`
	VPCIDs []string `json:"vpcIDs,omitempty"`
}
