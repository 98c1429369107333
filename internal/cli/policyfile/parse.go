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
	encoded, isJSON := splitJSON(file)
	if !isJSON {
		var err error
		if encoded, err = splitYAML(file); err != nil {
			return nil, err
		}
	}
	var documents []any
	for _, one := range encoded {
		var document any
		repeated, err := strictjson.UnmarshalStrict(one, &document)
		if err = errors.Join(append(repeated[:min(len(repeated), mostProblems)], err)...); err != nil {
			return nil, err
		}
		if document != nil {
			documents = append(documents, document)
		}
	}
	return documents, nil
}

func splitJSON(file []byte) (documents []json.RawMessage, ok bool) {
	for decoder := json.NewDecoder(bytes.NewReader(file)); ; {
		var document json.RawMessage
		if err := decoder.Decode(&document); err != nil {
			return documents, errors.Is(err, io.EOF)
		}
		documents = append(documents, document)
	}
}

// splitYAML converts each document to JSON, as kubectl does.
func splitYAML(file []byte) (documents []json.RawMessage, err error) {
	reader, linesBefore := utilyaml.NewYAMLReader(bufio.NewReader(bytes.NewReader(file))), 0
	var expanded expansion
	for {
		document, err := reader.Read()
		if errors.Is(err, io.EOF) {
			return documents, nil
		} else if err != nil {
			return nil, errors.New("a line that starts with --- must hold nothing else")
		}
		if err := expanded.add(document); err != nil {
			return nil, err
		}
		converted, err := yaml.YAMLToJSONStrict(document)
		if err != nil && strings.Contains(err.Error(), "exceeded max depth") {
			return nil, errTooDeep
		} else if err != nil {
			return nil, syntaxError(bytes.TrimSuffix(document, []byte("\n")), linesBefore)
		}
		// The reader drops the line that ends a document.
		documents, linesBefore = append(documents, converted), linesBefore+bytes.Count(document, []byte("\n"))+1
	}
}

// syntaxError counts lines from the top of the file, and passes on only those of the parser's words that cannot be a credential.
func syntaxError(document []byte, linesBefore int) error {
	_, err := yaml.YAMLToJSONStrict(append(bytes.Repeat([]byte("\n"), linesBefore), document...))
	known := regexp.MustCompile(`line \d+: (key "[\w.-]{1,30}" already set|(did not find|could not find|found|mapping|block) [a-z ,':<>\]}%-]+$)`)
	if cause := known.FindString(fmt.Sprint(err)); cause != "" {
		return fmt.Errorf("it is not valid YAML or JSON: %s", cause)
	}
	return fmt.Errorf("the document that starts on line %d is not valid YAML or JSON", linesBefore+1)
}
