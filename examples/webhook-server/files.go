package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"

	"nodecleanup.dev/node-cleanup/internal/text"
)

// inventory is JSON rather than YAML because a half-written file then fails to parse, and hides no machine.
type inventory struct {
	// Scope is what a policy's scope must be.
	Scope string `json:"scope"`
	// Complete states that a machine that is not listed does not exist.
	Complete bool `json:"complete"`
	// Machines are in the protocol's own form, and are sent as they are.
	Machines []map[string]any `json:"machines"`

	byID map[string]map[string]any
}

func readInventory(path string) (*inventory, error) {
	raw, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	read := &inventory{byID: map[string]map[string]any{}}
	if err := json.Unmarshal(text.Decode(raw), read); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if read.Machines == nil {
		return nil, fmt.Errorf("%s has no field machines", path)
	}
	for i, machine := range read.Machines {
		id, _ := machine["providerID"].(string)
		state, _ := machine["state"].(string)
		if id == "" || state == "" || read.byID[strings.ToLower(id)] != nil {
			return nil, fmt.Errorf("%s: machine %d needs a state, and a providerID that no other has", path, i+1)
		}
		read.byID[strings.ToLower(id)] = machine
	}
	return read, nil
}

// find ignores letter case, as tools disagree about it in UUIDs, and a miss can delete a Node.
func (i *inventory) find(providerID string) map[string]any {
	return i.byID[strings.ToLower(providerID)]
}

func readToken(path string) (string, error) {
	raw, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	if token := strings.TrimSpace(string(text.Decode(raw))); token != "" {
		return token, nil
	}
	return "", errors.New(path + " is empty")
}
