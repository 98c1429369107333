package connect

import (
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// The cloud controllers of Azure, OCI and vSphere use an older version of the YAML library, which takes more files than ours.

// maxSettings bounds the keys of all of a file's mappings, with their merges written out.
const maxSettings = 10_000

// ParseLenientYAML reads a file as those controllers do: it ends at a second document, and of two settings of a key the later one wins.
func ParseLenientYAML(file, content string) (Mapping, error) {
	var document yaml.Node
	if err := yaml.Unmarshal([]byte(firstDocument(JSONAsYAML(content))), &document); err != nil {
		return nil, invalidYAML(file, err)
	}
	left := maxSettings
	if !keepLastSettings(&document, &left) {
		return nil, fmt.Errorf("%s has more than %d settings", file, maxSettings)
	}
	var root Mapping
	if err := document.Decode(&root); err != nil {
		return nil, invalidYAML(file, err)
	}
	return root, nil
}

// firstDocument cuts a file at the --- that follows its first content. The library would look past it.
func firstDocument(content string) string {
	end := 0
	hasContent := false
	for line := range strings.Lines(content) {
		words := strings.Fields(line)
		isMarker := strings.HasPrefix(line, "---") && words[0] == "---"
		if isMarker && hasContent {
			return content[:end]
		}
		isCommentOrDirective := len(words) == 0 || strings.ContainsAny(words[0][:1], "#%")
		hasContent = hasContent || !isCommentOrDirective
		end += len(line)
	}
	return content
}

// keepLastSettings leaves each key once in each mapping under the node. It is false once it has met more settings than are left.
func keepLastSettings(node *yaml.Node, left *int) bool {
	for _, child := range node.Content {
		if !keepLastSettings(child, left) {
			return false
		}
	}
	if node.Kind != yaml.MappingNode {
		return true
	}
	var kept []*yaml.Node
	placeOf := map[string]int{}
	for written := range slices.Chunk(node.Content, 2) {
		for _, pairs := range settingsOf(written[0], written[1]) {
			*left -= len(pairs) / 2
			if *left < 0 {
				return false
			}
			kept = withLatest(kept, placeOf, pairs)
		}
	}
	node.Content = kept
	return true
}

// settingsOf returns the lists of keys and values that one entry of a mapping stands for, the one that wins last.
func settingsOf(key, value *yaml.Node) [][]*yaml.Node {
	if key.ShortTag() != "!!merge" {
		return [][]*yaml.Node{{key, value}}
	}
	merged := []*yaml.Node{value}
	if value.Kind == yaml.SequenceNode {
		merged = value.Content
	}
	var lists [][]*yaml.Node
	// Of several merged mappings, the first wins.
	for _, mapping := range slices.Backward(merged) {
		if mapping.Alias != nil {
			mapping = mapping.Alias
		}
		if mapping.Kind == yaml.MappingNode {
			lists = append(lists, mapping.Content)
		}
	}
	return lists
}

// withLatest adds keys and values to those kept, in the place of any earlier ones. placeOf says where each key's value is.
func withLatest(kept []*yaml.Node, placeOf map[string]int, pairs []*yaml.Node) []*yaml.Node {
	for pair := range slices.Chunk(pairs, 2) {
		key := pair[0]
		if place, isSet := placeOf[key.Value]; isSet {
			kept[place] = pair[1]
			continue
		}
		kept = append(kept, pair...)
		placeOf[key.Value] = len(kept) - 1
	}
	return kept
}
