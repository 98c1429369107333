package kube

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"k8s.io/apimachinery/pkg/types"

	"nodecleanup.dev/node-cleanup/internal/existence"
)

// A ConfigMap has room for about 25,000 machines. A few kilobytes of gzip can unpack to millions, so each measure has a bound.
const (
	maxMachines         = 50000
	maxMachinesUnpacked = 64 << 20
	// maxMachinesOfNode is more than there are kinds of source, each of which remembers one.
	maxMachinesOfNode = 64
	// maxJSONValue bounds one Node's UID or one machine, and with that the decoder's buffer.
	maxJSONValue = 64 << 10
)

type storedMachines struct {
	Format int `json:"format"`
	// RefutedLeftOut is true if not all refuted verdicts had room.
	RefutedLeftOut bool                               `json:"refutedLeftOut,omitempty"`
	Nodes          map[types.UID][]existence.Identity `json:"nodes"`
}

// machinesReader decodes storedMachines one machine at a time, so that it can stop at the first that is one too many.
type machinesReader struct {
	decoder *json.Decoder
	// window is opened anew for each value.
	window   *io.LimitedReader
	machines storedMachines
	entries  int
}

// readMachines also returns what it has read before an error, since the format may explain that.
func readMachines(zipped []byte) (storedMachines, error) {
	unzipped, err := gzip.NewReader(bytes.NewReader(zipped))
	if err != nil {
		return storedMachines{}, err
	}
	bounded := io.LimitReader(unzipped, maxMachinesUnpacked)
	r := &machinesReader{window: &io.LimitedReader{R: bounded, N: maxJSONValue}}
	r.decoder = json.NewDecoder(r.window)
	r.machines.Nodes = map[types.UID][]existence.Identity{}
	if err := r.eachKey(r.readField); err != nil {
		return r.machines, err
	}
	// Reading to the end checks the checksum.
	if _, err := r.decoder.Token(); !errors.Is(err, io.EOF) {
		return r.machines, fmt.Errorf("the machines do not end where they should: %w", err)
	}
	return r.machines, nil
}

func (r *machinesReader) readField(name string) error {
	switch name {
	case "format":
		return r.decoder.Decode(&r.machines.Format)
	case "refutedLeftOut":
		return r.decoder.Decode(&r.machines.RefutedLeftOut)
	case "nodes":
		return r.eachKey(r.readNode)
	}
	return r.decoder.Decode(&json.RawMessage{})
}

func (r *machinesReader) readNode(key string) error {
	uid := types.UID(key)
	return r.eachItem('[', func() error {
		var identity existence.Identity
		if err := r.decoder.Decode(&identity); err != nil {
			return err
		}
		if identity.Kind == "" {
			return errors.New("a machine names no source")
		}
		if len(r.machines.Nodes[uid]) == maxMachinesOfNode {
			return errors.New("a Node has too many machines")
		}
		r.machines.Nodes[uid] = append(r.machines.Nodes[uid], identity)
		return nil
	})
}

// eachKey calls readValue for each key of the object that comes next.
func (r *machinesReader) eachKey(readValue func(key string) error) error {
	return r.eachItem('{', func() error {
		token, err := r.decoder.Token()
		if err != nil {
			return err
		}
		key, _ := token.(string)
		return readValue(key)
	})
}

// eachItem calls readItem until the object or array that comes next is over. A null has no items.
func (r *machinesReader) eachItem(opener json.Delim, readItem func() error) error {
	token, err := r.decoder.Token()
	if err != nil || token == nil {
		return err
	}
	if token != opener {
		return fmt.Errorf("found %v in place of %v", token, opener)
	}
	for r.decoder.More() {
		r.entries++
		// Each machine takes two entries: its Node's key, and its own.
		if r.entries > 2*maxMachines {
			return errors.New("there are too many entries")
		}
		r.window.N = maxJSONValue
		if err := readItem(); err != nil {
			return err
		}
	}
	_, err = r.decoder.Token()
	return err
}
