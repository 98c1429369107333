package sim

import (
	"flag"
	"fmt"
	"os"
	"reflect"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"time"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the first seed to play")
	lifetimes = flag.Int("lifetimes", 12_000, "how many Nodes are to live")
)

func TestMain(m *testing.M) {
	// The live heap is tiny, so the default would collect all the time.
	debug.SetGCPercent(800)
	os.Exit(m.Run())
}

func TestInvariantsHold(t *testing.T) { expectInvariants(t, *firstSeed) }

func TestInvariantsHoldWithFailoverAndTheFastTrack(t *testing.T) {
	if tally := expectInvariants(t, firstOptInSeed+1); tally.Lifetimes > 1000 && len(tally.FailedOver) == 0 {
		t.Error("no Node was failed over")
	}
}

func TestInvariantsHoldUnderRareFaults(t *testing.T) { expectInvariants(t, firstRareSeed+1) }

func TestInvariantsHoldForLocalClaims(t *testing.T) {
	tally := expectInvariants(t, firstClaimsSeed+1)
	claims := tally.Claims
	wasCutShort := claims.FailedWrites[string(writeSecondClaim)] > 0
	if tally.Lifetimes > 5000 && (claims.Deleted[claimOfDestroyed] == 0 || !wasCutShort) {
		t.Errorf("too few claims were deleted to prove anything:\n%s", claims)
	}
}

func expectInvariants(t *testing.T, seed uint64) Tally {
	const step = 100_000
	start, reported := time.Now(), 0
	tally, failure := run(seed, *lifetimes, "", func(tally Tally) {
		if tally.Lifetimes >= reported+step {
			reported += step
			fmt.Printf("%d of %d lifetimes after %s\n", reported, *lifetimes, time.Since(start).Round(time.Second))
		}
	})
	if failure != nil {
		t.Fatal(failure.Report())
	}
	if tally.Lifetimes > 1000 && (tally.DeadDeleted == 0 || tally.Exceptions[hiddenForWindow] == 0) {
		t.Errorf("the scenarios are too tame to prove anything:\n%s", tally)
	}
	if tally.Stranded > 0 {
		t.Errorf("live machines were left without a Node:\n%s", tally)
	}
	if tally.Lifetimes > 1000 && (len(tally.Waits) == 0 || tally.GivenBack == 0) {
		t.Errorf("too few deletes were undone to prove anything:\n%s", tally)
	}
	if testing.Verbose() {
		fmt.Printf("%sNo invariant was broken.\n", tally)
	}
	return tally
}

func TestASeedAlwaysPlaysTheSame(t *testing.T) {
	for seed := range uint64(40) {
		var first, second []string
		a, b := play(generate(seed), options{history: &first}), play(generate(seed), options{history: &second})
		if !slices.Equal(first, second) || !reflect.DeepEqual(a.tally, b.tally) {
			t.Fatalf("seed %d played in two ways:\n%s\n\n%s", seed, strings.Join(first, "\n"), strings.Join(second, "\n"))
		}
	}
}

func TestTheAuditNoticesADisarmedRule(t *testing.T) {
	for disarmed, want := range map[rule]invariant{leaseVeto: leaseRenews, witnessRule: liveLoss, countReset: tooFewLooks} {
		t.Run(string(disarmed), func(t *testing.T) {
			_, failure := run(1, 10_000, disarmed, func(Tally) {})
			if failure == nil {
				t.Fatal("no invariant broke")
			}
			report := failure.Report()
			if failure.invariant != want || !strings.Contains(report, fmt.Sprintf("SEED=%d ", failure.Seed)) || !strings.Contains(report, "VIOLATION") {
				t.Errorf("want a report that %q is broken, got:\n%s", want, report)
			}
			if whole := generate(failure.Seed); len(shrink(whole, disarmed, want).events) >= len(whole.events) {
				t.Errorf("the history was not shrunk:\n%s", report)
			}
		})
	}
}
