// Package sim runs the engine through seeded disasters on a virtual clock, and judges it against a ground truth of machines.
//
// A seed gives a scenario, which holds all that is random. A world plays the scenario: the machines and their Nodes
// are the truth, the sources show a part of the truth, and the audit checks each of the engine's writes.
//
// To read the simulation as a specification, start with invariants.go. audit.go checks each write, with the holds of holds.go
// and the allowed losses of exceptions.go, and settle.go checks the end of a play. audit_undo.go and returns.go check
// that a wrong delete is undone, unless causes.go has a reason for it to stand. audit_claims.go and settle_claims.go check
// the deletion of local claims.
package sim

import (
	"fmt"
	"strings"
	"time"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
)

// idStyle is how the cloud names its machines.
type idStyle string

const (
	// uniqueIDs are never reused, and a destroyed machine stays listed for a while.
	uniqueIDs idStyle = "unique ids"
	// recycledIDs pass to new machines, which only the UUID tells apart.
	recycledIDs idStyle = "recycled ids"
	// namesAsIDs make a machine that is created again look like the old one.
	namesAsIDs idStyle = "names as ids"
)

// sourceSet is what a policy asks.
type sourceSet string

const (
	oneCloud        sourceSet = "cloud"
	twoProjects     sourceSet = "cloud in two projects"
	cloudAndMembers sourceSet = "cloud and members"
	membersOnly     sourceSet = "members"
	leaseOnly       sourceSet = "lease"
	leaseAndBMC     sourceSet = "lease and BMC"
)

func (s sourceSet) hasCloud() bool   { return s != membersOnly && !s.hasLease() }
func (s sourceSet) hasLease() bool   { return s == leaseOnly || s == leaseAndBMC }
func (s sourceSet) hasMembers() bool { return s == membersOnly || s == cloudAndMembers }

// settings are one pool's policy. With matchBy, the pool's Nodes have no providerID, and with talosIDs a talos:// one.
type settings struct {
	sources                        sourceSet
	matchBy                        []v1alpha1.MatchKey
	mode                           v1alpha1.Mode
	notReadyFor, window, settleFor time.Duration
	confirmations, perHour         int
	optionalWitness, offIsGone     bool
	// failover gives way to offIsGone.
	failover, fastTrack                bool
	deleteControlPlanes, deleteManaged bool
	manualRestore, paused, removed     bool
	deletesClaims                      bool
	// shortRecords is true if the records of deleted Nodes go after the least time that a policy can set.
	shortRecords bool
	talosIDs     bool
}

// keysFor returns the keys by which the cloud is asked about a Node that has no native id.
func (s settings) keysFor(n *node) []v1alpha1.MatchKey {
	if strings.HasPrefix(n.ProviderID, talosPrefix) {
		return append([]v1alpha1.MatchKey{v1alpha1.MatchByName, v1alpha1.MatchByAddress}, s.matchBy...)
	}
	return s.matchBy
}

// hasKeyFor says whether a cloud can be asked about the Node at all.
func (s settings) hasKeyFor(n *node) bool { return n.nativeID() != "" || s.keysFor(n) != nil }

func (s settings) failsOver() bool { return s.failover && !s.offIsGone }

// isInactive says whether the policy may write nothing to a Node.
func (s settings) isInactive() bool { return s.paused || s.removed || s.mode == v1alpha1.ModeDryRun }

func (s settings) keepsRecordsFor() time.Duration {
	return choose(s.shortRecords, time.Hour, 168*time.Hour)
}

// trait is what sets a machine or its Node apart.
type trait uint8

const (
	controlPlane trait = 1 << iota
	managed
	attachedVolume
	localVolume
	strictBudget
	secondZone
	secondProject
)

// slot is a place in a pool. Its machine can be replaced.
type slot struct {
	pool   int
	traits trait
}

// disk is what a machine boots from after a fault.
type disk string

const (
	usualDisk disk = ""
	// wipedDisk gives the same machine a new machineID.
	wipedDisk disk = "wiped disk"
	// clonedDisk gives a new machine the machineID of the one that it replaces.
	clonedDisk disk = "cloned disk"
)

// event is one fault, which strikes count slots from target on, and lasts for span. variant picks among the forms of its kind.
type event struct {
	at, span               time.Duration
	kind                   kind
	target, count, variant int
	disk                   disk
	deleter                deleter
	rejoining              rejoining
}

// stagger is the time between the recoveries of a group's members.
func (e event) stagger() time.Duration { return time.Duration(e.variant%3) * 20 * time.Second }

func (e event) end() time.Duration { return e.at + e.span + time.Duration(e.count)*e.stagger() }

func (e event) String() string {
	text := fmt.Sprintf("%9s %s: slot %d, count %d, variant %d, span %s", e.at, e.kind, e.target, max(e.count, 1), e.variant, e.span)
	if e.kind == deleteNode {
		text += ", by " + e.deleter.String()
	}
	if e.rejoining != afterBoot {
		text += ", " + string(e.rejoining)
	}
	if e.disk != usualDisk {
		text += ", " + string(e.disk)
	}
	return text
}

// scenario is a cluster, and the faults that strike the cluster.
type scenario struct {
	ids    idStyle
	pools  []settings
	slots  []slot
	events []event
	sets   []setPlan
	// reusesPodCIDRs is true if a new Node gets the lowest free range.
	reusesPodCIDRs bool
	network        network
}

func (s scenario) String() string {
	var b strings.Builder
	fmt.Fprintf(&b, "a cloud with %s, and %d slots, pod CIDRs reused %t\n", s.ids, len(s.slots), s.reusesPodCIDRs)
	if s.network != openNetwork {
		fmt.Fprintf(&b, "the network %s\n", s.network)
	}
	for i, pool := range s.pools {
		fmt.Fprintf(&b, "policy %d: %s\n", i, pool)
	}
	for _, set := range s.sets {
		fmt.Fprintf(&b, "%+v\n", set)
	}
	for _, e := range s.events {
		fmt.Fprintln(&b, e)
	}
	return b.String()
}

func (s settings) String() string {
	sources := fmt.Sprintf("%s, talos ids %t, matchBy %v", s.sources, s.talosIDs, s.matchBy)
	limits := fmt.Sprintf("notReadyFor %s, %d checks in %s, settleFor %s, %d an hour", s.notReadyFor, s.confirmations, s.window, s.settleFor, s.perHour)
	optIns := fmt.Sprintf("optional witness %t, off is gone %t, failover %t, fast track %t", s.optionalWitness, s.offIsGone, s.failover, s.fastTrack)
	undo := fmt.Sprintf("manual restore %t, records kept for %s", s.manualRestore, s.keepsRecordsFor())
	optIns += choose(s.deletesClaims, ", deletes claims", "")
	return fmt.Sprintf("%s, %s, %s, %s, %s, paused %t, removed %t", sources, s.mode, limits, optIns, undo, s.paused, s.removed)
}
