package v1alpha1

// AzureSource asks Azure.
type AzureSource struct {
	Credential `json:",inline"`
}
