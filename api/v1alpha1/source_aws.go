package v1alpha1

// AWSSource asks Amazon EC2.
type AWSSource struct {
	Credential `json:",inline"`
}
