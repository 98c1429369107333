package kube

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodecleanup.dev/node-cleanup/internal/existence"
)

// The ConfigMap's data holds the refuted verdicts as text. Its binaryData holds the remembered machines and the history
// as gzipped JSON, each with a format of its own, so a release that knows only some of the three can still read those.
const (
	formatKey      = "format"
	format         = 1
	machinesKey    = "machines.json.gz"
	machinesFormat = 1

	// maxRefuted Nodes leave about half of the ConfigMap to the machines.
	maxRefuted = 10000
	// maxMemorySize is a ConfigMap's limit, less room for its keys.
	maxMemorySize = corev1.MaxSecretSize - 1024
)

// damage is what is wrong with a stored memory. The zero value is nothing.
type damage struct {
	what        string
	refutedLost bool
	// keep is true if the memory may be sound, and must not be overwritten.
	keep bool
}

func newerFormat(version int) damage {
	what := fmt.Sprintf("is from a newer release (format %d); upgrade the operator again, or delete the ConfigMap and restart it", version)
	return damage{what: what, refutedLost: true, keep: true}
}

func decodeMemory(stored *corev1.ConfigMap, memory *existence.Memory) damage {
	version, _ := strconv.Atoi(strings.TrimSpace(stored.Data[formatKey]))
	if version > format {
		return newerFormat(version)
	}
	ofHistory := decodeHistory(stored.BinaryData[historyKey], memory)
	if ofHistory.keep {
		return ofHistory
	}
	refuted := maps.Clone(stored.Data)
	delete(refuted, formatKey)
	// Even damaged verdicts are imported, since a refuted verdict can only keep a Node.
	memory.Import(refuted)
	if version != format {
		return damage{what: "was damaged: it named no format", refutedLost: true}
	}
	if !existence.AreTokens(refuted) {
		return damage{what: "was damaged: a refuted verdict could not be read", refutedLost: true}
	}
	ofMachines := decodeMachines(stored.BinaryData[machinesKey], memory)
	return cmp.Or(ofMachines, ofHistory)
}

func decodeMachines(zipped []byte, memory *existence.Memory) damage {
	if zipped == nil {
		return damage{}
	}
	machines, err := readMachines(zipped)
	if machines.Format > machinesFormat {
		return newerFormat(machines.Format)
	}
	if err != nil || machines.Format != machinesFormat {
		return damage{what: "was damaged: its machines could not be read"}
	}
	for uid, identities := range machines.Nodes {
		for _, identity := range identities {
			memory.Remember(uid, identity)
		}
	}
	if machines.RefutedLeftOut {
		return damage{what: "had no room for all refuted verdicts", refutedLost: true}
	}
	return damage{}
}

func decodeHistory(zipped []byte, memory *existence.Memory) damage {
	if zipped == nil {
		return damage{}
	}
	stored, err := readHistory(zipped)
	if stored.Format > historyFormat {
		return newerFormat(stored.Format)
	}
	if err != nil || stored.Format != historyFormat {
		return damage{what: "was damaged: its history could not be read"}
	}
	memory.SetHistory(stored.History)
	return damage{}
}

// encodeMemory leaves out as many machines as it takes to fit.
func encodeMemory(memory *existence.Memory) (stored *corev1.ConfigMap, leftOut bool) {
	stored = &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Name: MemoryName, Labels: map[string]string{"app.kubernetes.io/name": OperatorName}},
		Data:       memory.Export(maxRefuted),
		BinaryData: map[string][]byte{historyKey: packHistory(memory.History())},
	}
	stored.Data[formatKey] = strconv.Itoa(format)
	room := maxMemorySize - len(stored.BinaryData[historyKey])
	for uid, tokens := range stored.Data {
		room -= len(uid) + len(tokens)
	}
	machines := storedMachines{Format: machinesFormat, RefutedLeftOut: memory.Lasting() > maxRefuted, Nodes: memory.AllIdentities()}
	for {
		zipped := zipJSON(machines)
		stored.BinaryData[machinesKey] = zipped
		if len(zipped) <= room || len(machines.Nodes) == 0 {
			return stored, leftOut || machines.RefutedLeftOut
		}
		// The zipped size is only roughly in proportion to the number of Nodes, so a twentieth is taken off the estimate.
		estimate := len(machines.Nodes) * max(room, 0) / len(zipped)
		fitting := estimate * 19 / 20
		uids := slices.Sorted(maps.Keys(machines.Nodes))
		for _, uid := range uids[fitting:] {
			delete(machines.Nodes, uid)
		}
		leftOut = true
	}
}

func zipJSON(value any) []byte {
	var zipped bytes.Buffer
	writer := gzip.NewWriter(&zipped)
	// Neither call can fail: our types always encode, and a buffer takes all.
	_ = json.NewEncoder(writer).Encode(value)
	_ = writer.Close()
	return zipped.Bytes()
}
