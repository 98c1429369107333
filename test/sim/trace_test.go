package sim

import (
	"crypto/sha256"
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"
)

var (
	traceFile   = flag.String("trace-file", "", "where to write the digests of the traces, or the trace of one seed")
	tracedSeeds = flag.Int("trace-seeds", 500, "how many seeds of each mix to trace")
	tracedSeed  = flag.Uint64("trace-seed", 0, "the one seed whose whole trace is to be written")
)

// mixes holds the first seed of each mix of faults.
var mixes = []uint64{1, firstOptInSeed + 1, firstRareSeed + 1, firstClaimsSeed + 1}

// traceOf plays a seed, and returns its trace, followed by what the audit made of the play.
func traceOf(seed uint64) string {
	calls := &trace{}
	w := play(generate(seed), options{trace: calls})
	text := calls.String() + w.tally.String()
	if w.violation != nil {
		text += "VIOLATION: " + w.violation.detail + "\n"
	}
	return text
}

func digestsOfTraces() string {
	var b strings.Builder
	for _, first := range mixes {
		lines := make([]string, *tracedSeeds)
		onAllCores(len(lines), func(i int) {
			seed := first + uint64(i)
			digest := sha256.Sum256([]byte(traceOf(seed)))
			lines[i] = fmt.Sprintf("%d %x\n", seed, digest[:8])
		})
		b.WriteString(strings.Join(lines, ""))
	}
	return b.String()
}

func TestWriteTrace(t *testing.T) {
	if *traceFile == "" {
		t.Skip("make sim-trace runs this")
	}
	var text string
	if *tracedSeed != 0 {
		text = traceOf(*tracedSeed)
	} else {
		text = digestsOfTraces()
	}
	if err := os.WriteFile(*traceFile, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestASeedAlwaysLeavesTheSameTrace(t *testing.T) {
	for _, first := range mixes {
		for seed := first; seed < first+10; seed++ {
			once := traceOf(seed)
			again := traceOf(seed)
			if once != again {
				t.Fatalf("seed %d left two traces:\n%s\n\n%s", seed, once, again)
			}
		}
	}
}
