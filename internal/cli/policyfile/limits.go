package policyfile

import (
	"bytes"
	"fmt"
	"slices"

	"go.yaml.in/yaml/v3"
)

const (
	// largestFile leaves room for a whole rendered chart.
	largestFile = 16 << 20
	// mostValues bounds the memory, as a value takes two bytes to write and some hundreds to read.
	mostValues = 200_000
	// deepest is the limit of the YAML and JSON libraries.
	deepest = 10_000
	// mostProblems of one policy are shown, each in at most longestProblem bytes.
	mostProblems, longestProblem = 10, 600
)

var (
	errTooManyValues = fmt.Errorf("it has more than %d lines and values", mostValues)
	errTooDeep       = fmt.Errorf("it is nested more than %d levels deep", deepest)
	errAliases       = fmt.Errorf("its aliases expand to more than %d MiB or %d values", largestFile>>20, mostValues)
)

// checkValues counts what can start a value, before anything is parsed.
func checkValues(file []byte) error {
	values := 0
	for _, mark := range []string{"\n", "\r", ",", "[", "{", "- "} {
		values += bytes.Count(file, []byte(mark))
	}
	if values > mostValues {
		return errTooManyValues
	}
	return nil
}

// expansion is the size of a file's documents so far, with their aliases written out.
type expansion struct{ values, bytes int }

// add leaves a document that cannot be parsed to the conversion, which says what is wrong with it.
func (e *expansion) add(document []byte) error {
	var root yaml.Node
	if bytes.Contains(document, []byte("*")) && yaml.Unmarshal(document, &root) == nil && !e.fits(&root) {
		return errAliases
	}
	return nil
}

func (e *expansion) fits(node *yaml.Node) bool {
	// A mapping has two nodes for each value.
	if e.values, e.bytes = e.values+1, e.bytes+len(node.Value); e.values > 2*mostValues || e.bytes > largestFile {
		return false
	}
	if node.Alias != nil {
		return e.fits(node.Alias)
	}
	return !slices.ContainsFunc(node.Content, func(child *yaml.Node) bool { return !e.fits(child) })
}
