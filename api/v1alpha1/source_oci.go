package v1alpha1

// OCISource asks Oracle Cloud Infrastructure.
type OCISource struct {
	Credential `json:",inline"`
}
