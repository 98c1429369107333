package churn

import (
	"testing"
	"time"

	"nodecleanup.dev/node-cleanup/test/loopback"
)

func TestTurnoverFitsTheQuotaAndLeavesNothingBehind(t *testing.T) {
	loopback.Isolate()
	got, err := Case{Servers: 1500, Every: 72 * time.Second, For: 3 * time.Hour, MaxRecords: 40}.Run(t.Context())
	t.Logf("%+v: %.1f calls for each dead Node", got, got.CallsPerDeadNode())
	switch {
	case err != nil:
		t.Fatal(err)
	case got.CallsPerDeadNode() > 15:
		t.Error("want at most 15 calls for each dead Node")
	case got.Slowest > 15*time.Minute:
		t.Error("want every dead Node to go within 15 minutes")
	case got.Nodes != 1500 || got.Remembered != 1500 || got.Records != 40:
		t.Error("want the live Nodes, their machines and 40 records to be left")
	}
}

// Each survey here misses Ready Nodes that have only just died, which must not keep the others waiting for good.
func TestCleanupKeepsUpWithDeathsThatNeverPause(t *testing.T) {
	loopback.Isolate()
	got, err := Case{Servers: 1500, Every: 2 * time.Second, For: 30 * time.Minute, Unlimited: true}.Run(t.Context())
	if err != nil || got.Slowest > 15*time.Minute || got.Nodes != 1500 || got.Remembered != 1500 {
		t.Errorf("got %+v, %v; want every dead Node to go within 15 minutes", got, err)
	}
	t.Logf("%+v", got)
}
