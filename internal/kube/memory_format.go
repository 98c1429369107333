package kube

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"nodecleanup.dev/node-cleanup/internal/existence"
)

// The ConfigMap's data holds the refuted verdicts as text. Its binaryData holds the remembered machines
// as gzipped JSON, with a format of its own, so a release that knows only the former can still read that.
const (
	formatKey      = "format"
	format         = 1
	machinesKey    = "machines.json.gz"
	machinesFormat = 1

	// mostRefuted Nodes leave about half of the ConfigMap to the machines.
	mostRefuted = 10000
	// largestMemory is a ConfigMap's limit, less room for its keys.
	largestMemory   = corev1.MaxSecretSize - 1024
	largestMachines = 64 << 20
)

type storedMachines struct {
	Format int `json:"format"`
	// RefutedLeftOut is true if not all refuted verdicts had room.
	RefutedLeftOut bool                               `json:"refutedLeftOut,omitempty"`
	Nodes          map[types.UID][]existence.Identity `json:"nodes"`
}

// damage is what is wrong with a stored memory. The zero value is nothing.
type damage struct {
	what        string
	refutedLost bool
	// keep is true if the memory may be sound, and must not be overwritten.
	keep bool
}

func decodeMemory(stored *corev1.ConfigMap, memory *existence.Memory) damage {
	const newer = "is from a newer release (format %d); upgrade the operator again, or delete the ConfigMap and restart it"
	version, _ := strconv.Atoi(strings.TrimSpace(stored.Data[formatKey]))
	if version > format {
		return damage{what: fmt.Sprintf(newer, version), refutedLost: true, keep: true}
	}
	refuted := maps.Clone(stored.Data)
	delete(refuted, formatKey)
	// Whatever is left of them can only keep a Node.
	memory.Import(refuted)
	switch {
	case version != format:
		return damage{what: "was damaged: it named no format", refutedLost: true}
	case !existence.AreTokens(refuted):
		return damage{what: "was damaged: a refuted verdict could not be read", refutedLost: true}
	case stored.BinaryData[machinesKey] == nil:
		return damage{}
	}
	var machines storedMachines
	unzipped, err := gzip.NewReader(bytes.NewReader(stored.BinaryData[machinesKey]))
	if err == nil {
		// Reading to the end checks the checksum.
		var encoded []byte
		encoded, err = io.ReadAll(io.LimitReader(unzipped, largestMachines))
		err = errors.Join(err, json.Unmarshal(encoded, &machines))
	}
	switch {
	case machines.Format > machinesFormat:
		return damage{what: fmt.Sprintf(newer, machines.Format), refutedLost: true, keep: true}
	case err != nil || machines.Format != machinesFormat:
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

// encodeMemory leaves out as many machines as it takes to fit.
func encodeMemory(memory *existence.Memory) (stored *corev1.ConfigMap, leftOut bool) {
	stored = &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: MemoryName, Labels: map[string]string{"app.kubernetes.io/name": OperatorName}}, Data: memory.Export(mostRefuted)}
	machines := storedMachines{Format: machinesFormat, RefutedLeftOut: memory.Lasting() > mostRefuted, Nodes: memory.AllIdentities()}
	stored.Data[formatKey] = strconv.Itoa(format)
	room := largestMemory
	for uid, tokens := range stored.Data {
		room -= len(uid) + len(tokens)
	}
	for {
		var zipped bytes.Buffer
		writer := gzip.NewWriter(&zipped)
		_ = errors.Join(json.NewEncoder(writer).Encode(machines), writer.Close()) // These types always encode, and a buffer takes all.
		if stored.BinaryData = map[string][]byte{machinesKey: zipped.Bytes()}; zipped.Len() <= room || len(machines.Nodes) == 0 {
			return stored, leftOut || machines.RefutedLeftOut
		}
		fitting := len(machines.Nodes) * max(room, 0) / zipped.Len() * 19 / 20
		for _, uid := range slices.Sorted(maps.Keys(machines.Nodes))[fitting:] {
			delete(machines.Nodes, uid)
		}
		leftOut = true
	}
}
