package infra

import "context"

// The interfaces in this file are optional. Each is for a quirk that few providers have.

// UUIDReader is a Provider that can read a machine by its system UUID, which settles what a list has missed.
type UUIDReader interface {
	// ProviderIDFor returns the providerID of the machine that would have that UUID.
	ProviderIDFor(uuid string) string
}

// FullLister is a Provider whose List returns every machine that an id can name, so that one list can stand in for many reads.
type FullLister interface {
	ListsEveryID()
}

// ScopeLister is a Provider whose ids can name a project or region that its List does not cover.
type ScopeLister interface {
	// ListerFor returns a Provider whose List covers that ID.Scope. It is false if the Provider's own List does.
	ListerFor(ctx context.Context, scope string) (Provider, bool)
}

// MissRehearser is a Provider that checks more before it reports a miss than before it reports a machine.
type MissRehearser interface {
	// RehearseMiss makes those checks for a machine that exists. An error is why a miss of it would not count.
	RehearseMiss(ctx context.Context, id ID) error
}

// RentalLister is a Provider that lists the contracts for rented servers. A server that is off looks like one that runs.
// A server also keeps its id when it leaves the cluster for another job, and only its new name shows that.
type RentalLister interface {
	ListsRentals()
}

// Concealer is a Provider that says "not found" for a machine that the caller may not see, too.
// Only a machine that is marked destroyed then counts as gone.
type Concealer interface {
	// WhyMissProvesNothing tells the user so, and what to do.
	WhyMissProvesNothing() string
}
