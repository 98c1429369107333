package v1alpha1

// Reason returns the reason under which a failure of this kind is reported.
func (w Write) Reason() Reason {
	if w == WriteRead {
		return ReasonReadFailed
	}
	return ReasonWriteFailed
}
