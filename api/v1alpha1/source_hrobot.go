package v1alpha1

// HRobotSource asks Hetzner Robot.
// +kubebuilder:validation:XValidation:rule="has(self.secretRef)",message="secretRef is required, as in {secretRef: {name: hrobot}}"
type HRobotSource struct {
	Credential `json:",inline"`
}
