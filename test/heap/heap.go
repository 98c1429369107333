// Package heap measures the memory that a piece of work takes. Both measures cover the whole process, so the test must not be parallel.
package heap

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// RefusedReplies is the most that all refused replies may cost together, in MiB.
const RefusedReplies = 64

// Allocated returns the MiB that the work allocates while nothing is collected. No timing of the collector can make it cost more.
func Allocated(work func()) int {
	empty()
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	work()
	runtime.ReadMemStats(&after)
	return int((after.TotalAlloc - before.TotalAlloc) >> 20)
}

// Peak returns the most MiB by which the heap was seen to grow during the work, garbage included.
func Peak(work func()) int {
	empty()
	start := inUse()
	done := make(chan struct{})
	result := make(chan uint64)
	go func() {
		peak := start
		for {
			peak = max(peak, inUse())
			select {
			case <-done:
				result <- peak
				return
			case <-time.After(time.Millisecond):
			}
		}
	}()
	func() {
		defer close(done)
		work()
	}()
	return int((<-result - start) >> 20)
}

// empty collects twice, because a sync.Pool keeps its contents through one collection.
func empty() {
	runtime.GC()
	runtime.GC()
}

func inUse() uint64 {
	sample := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}
