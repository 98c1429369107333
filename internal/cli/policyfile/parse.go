package policyfile

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	strictjson "sigs.k8s.io/json"
	"sigs.k8s.io/yaml"
)

// parse returns a file's documents, without the empty ones.
func parse(file []byte) ([]any, error) {
	if err := checkValues(file); err != nil {
		return nil, err
	}
	encoded, err := split(file)
	if err != nil {
		return nil, err
	}
	var documents []any
	for _, one := range encoded {
		document, err := decodeStrictly(one)
		if err != nil {
			return nil, err
		}
		if document != nil {
			documents = append(documents, document)
		}
	}
	return documents, nil
}

// decodeStrictly refuses a document that repeats a key.
func decodeStrictly(encoded json.RawMessage) (any, error) {
	var document any
	repeated, err := strictjson.UnmarshalStrict(encoded, &document)
	problems := repeated[:min(len(repeated), maxProblems)]
	problems = append(problems, err)
	return document, errors.Join(problems...)
}

// split returns each document of a JSON or YAML file, as JSON.
func split(file []byte) ([]json.RawMessage, error) {
	if documents, ok := splitJSON(file); ok {
		return documents, nil
	}
	return splitYAML(file)
}

func splitJSON(file []byte) (documents []json.RawMessage, ok bool) {
	decoder := json.NewDecoder(bytes.NewReader(file))
	for {
		var document json.RawMessage
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			return documents, true
		}
		if err != nil {
			return nil, false
		}
		documents = append(documents, document)
	}
}

// splitYAML converts each document to JSON, as kubectl does.
func splitYAML(file []byte) ([]json.RawMessage, error) {
	reader := utilyaml.NewYAMLReader(bufio.NewReader(bytes.NewReader(file)))
	var documents []json.RawMessage
	var expanded expansion
	linesBefore := 0
	for {
		document, err := reader.Read()
		if errors.Is(err, io.EOF) {
			return documents, nil
		}
		if err != nil {
			return nil, errors.New("a line that starts with --- must hold nothing else")
		}
		if err := expanded.add(document); err != nil {
			return nil, err
		}
		converted, err := yaml.YAMLToJSONStrict(document)
		if err != nil {
			if strings.Contains(err.Error(), "exceeded max depth") {
				return nil, errTooDeep
			}
			return nil, syntaxError(bytes.TrimSuffix(document, []byte("\n")), linesBefore)
		}
		documents = append(documents, converted)
		// The reader drops the --- that ends a document, which is one more line.
		linesBefore += bytes.Count(document, []byte("\n")) + 1
	}
}

// syntaxError counts lines from the top of the file, and passes on only those of the parser's words that cannot be a credential.
func syntaxError(document []byte, linesBefore int) error {
	// Empty lines stand in for the earlier documents, so that the parser's line number is the file's.
	padded := bytes.Repeat([]byte("\n"), linesBefore)
	padded = append(padded, document...)
	_, err := yaml.YAMLToJSONStrict(padded)

	known := regexp.MustCompile(`line \d+: (key "[\w.-]{1,30}" already set|(did not find|could not find|found|mapping|block) [a-z ,':<>\]}%-]+$)`)
	cause := known.FindString(fmt.Sprint(err))
	if cause != "" {
		return fmt.Errorf("it is not valid YAML or JSON: %s", cause)
	}
	return fmt.Errorf("the document that starts on line %d is not valid YAML or JSON", linesBefore+1)
}
