package kube

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"nodecleanup.dev/node-cleanup/internal/nodes"
)

const (
	historyKey    = "history.json.gz"
	historyFormat = 1
	// maxHistoryEntries of each kind leave most of the ConfigMap to the refuted verdicts and the machines.
	maxHistoryEntries  = 2500
	maxHistoryUnpacked = 4 << 20
	// maxHistoryValues is far more than those entries hold. It bounds what a damaged history can cost to decode.
	maxHistoryValues = 40 * maxHistoryEntries
)

type storedHistory struct {
	Format int `json:"format"`
	nodes.History
}

func readHistory(zipped []byte) (storedHistory, error) {
	var history storedHistory
	unzipped, err := gzip.NewReader(bytes.NewReader(zipped))
	if err != nil {
		return history, err
	}
	encoded, err := io.ReadAll(io.LimitReader(unzipped, maxHistoryUnpacked))
	if err != nil {
		return history, err
	}
	if bytes.Count(encoded, []byte(",")) > maxHistoryValues {
		return history, errors.New("there are too many entries")
	}
	err = json.Unmarshal(encoded, &history)
	return history, err
}

// packHistory keeps the latest removals. What is left out is mostly in the records too.
func packHistory(history nodes.History) []byte {
	excess := max(0, len(history.Removals)-maxHistoryEntries)
	history.Removals = history.Removals[excess:]
	history.Dates = firstEntries(history.Dates)
	history.MassFailures = firstEntries(history.MassFailures)
	return zipJSON(storedHistory{Format: historyFormat, History: history})
}

func firstEntries[V any](all map[types.UID]V) map[types.UID]V {
	if len(all) <= maxHistoryEntries {
		return all
	}
	first := make(map[types.UID]V, maxHistoryEntries)
	for _, uid := range slices.Sorted(maps.Keys(all))[:maxHistoryEntries] {
		first[uid] = all[uid]
	}
	return first
}
