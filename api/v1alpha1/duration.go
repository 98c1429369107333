package v1alpha1

import "time"

// Duration is a length of time in hours, minutes and seconds, such as 90s, 5m or 1h30m.
//
// +kubebuilder:validation:MaxLength=32
// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]{1,5}([.][0-9]{1,3})?[hms]){1,3}$') && duration(self) >= duration('1s') && duration(self) <= duration('87600h')",message="must be a duration from 1s to 87600h, in h, m and s with no spaces, such as 90s, 5m or 168h (7 days)"
type Duration string

// maxDuration stands in for a value that the API server would have refused. Every
// duration in a policy is a wait, so the longest one is the safe one.
const maxDuration = 87600 * time.Hour

// Value returns the length of time.
func (d Duration) Value() time.Duration {
	value, err := time.ParseDuration(string(d))
	if err != nil || value < time.Second {
		return maxDuration
	}
	return min(value, maxDuration)
}
