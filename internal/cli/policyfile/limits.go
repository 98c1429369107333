package policyfile

import (
	"bytes"
	"fmt"

	"go.yaml.in/yaml/v3"
)

const (
	// maxFileSize leaves room for a whole rendered chart.
	maxFileSize = 16 << 20
	// maxValues bounds the memory, as a value takes two bytes to write and some hundreds to read.
	maxValues = 200_000
	// maxDepth is the limit of the YAML and JSON libraries.
	maxDepth = 10_000
	// maxProblems is how many of one policy's problems are shown.
	maxProblems = 10
	// maxProblemLength bounds each of those, in bytes.
	maxProblemLength = 600
)

var (
	errTooManyValues = fmt.Errorf("it has more than %d lines and values", maxValues)
	errTooDeep       = fmt.Errorf("it is nested more than %d levels deep", maxDepth)
	errAliases       = fmt.Errorf("its aliases expand to more than %d MiB or %d values", maxFileSize>>20, maxValues)
)

// checkValues counts what can start a value, before anything is parsed.
func checkValues(file []byte) error {
	values := 0
	for _, mark := range []string{"\n", "\r", ",", "[", "{", "- "} {
		values += bytes.Count(file, []byte(mark))
	}
	if values > maxValues {
		return errTooManyValues
	}
	return nil
}

// expansion is the size of a file's documents so far, with their aliases written out.
type expansion struct {
	values int
	bytes  int
}

// add counts one more document, and fails if the file has then grown too large.
func (e *expansion) add(document []byte) error {
	// Every alias starts with an asterisk.
	if !bytes.Contains(document, []byte("*")) {
		return nil
	}
	// A document that cannot be parsed is left to the conversion, which says what is wrong.
	var root yaml.Node
	parsed := yaml.Unmarshal(document, &root) == nil
	if parsed && !e.fits(&root) {
		return errAliases
	}
	return nil
}

// fits counts a node and all below it, and says whether the totals are still within the limits.
func (e *expansion) fits(node *yaml.Node) bool {
	e.values++
	e.bytes += len(node.Value)
	// A mapping has two nodes for each value.
	if e.values > 2*maxValues || e.bytes > maxFileSize {
		return false
	}
	if node.Alias != nil {
		return e.fits(node.Alias)
	}
	for _, child := range node.Content {
		if !e.fits(child) {
			return false
		}
	}
	return true
}
