package sources

import (
	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/existence/lease"
)

// registry holds one line for each kind of source.
func registry() []kind {
	return []kind{
		plain("lease", func(s v1alpha1.Source) *v1alpha1.LeaseSource { return s.Lease }, lease.New),
	}
}
