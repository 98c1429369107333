package redfish

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"nodecleanup.dev/node-cleanup/internal/source/connect"
	"nodecleanup.dev/node-cleanup/internal/text"
)

// No error about the list quotes a key or a value, as a slip in the YAML can put a password in either.

const (
	listFile    = "bmcs.yaml"
	maxListSize = 1 << 20
	maxBMCs     = 5000
)

// listKeys are the names under which a Secret may hold the list.
var listKeys = []string{listFile, "bmcs.yml", "bmcs.json"}

// HoldsList says whether a Secret is meant for this source.
func HoldsList(secret *connect.Secret) bool { return secret.Value(listKeys...) != "" }

// entry is all that it takes to read one BMC.
type entry struct {
	// address is the host in canonical form, with the port unless that is 443.
	address            string
	username, password string
	// fingerprint, if set, names the only certificate that is trusted.
	fingerprint string
	// ca holds PEM certificates to trust besides the system's.
	ca string
}

// config is a Secret's list of BMCs.
type config struct {
	entries []entry
	// skipped has an error for each entry that cannot be used.
	skipped []error
}

// readConfig fails only if no BMC at all can be used.
func readConfig(secret *connect.Secret) (config, error) {
	if !HoldsList(secret) {
		return config{}, secret.Missing("the key " + listFile)
	}
	top, items, err := parseList(secret.Value(listKeys...))
	if err != nil {
		return config{}, err
	}
	defaults, err := top.over(entry{username: secret.Value("username", "user"), password: secret.Value("password"), ca: secret.CA()})
	if err != nil {
		return config{}, fmt.Errorf("%s: %w", listFile, err)
	}

	c := readEntries(items, defaults)
	if len(c.entries) == 0 {
		return config{}, fmt.Errorf("no entry can be used: %w", c.skipped[0])
	}
	return c, nil
}

// parseList returns the settings at the top of the file, and at least one entry.
func parseList(content string) (top fields, items []*yaml.Node, err error) {
	if len(content) > maxListSize {
		return nil, nil, fmt.Errorf("%s is larger than %d MiB", listFile, maxListSize>>20)
	}
	list, err := onlyDocument(content)
	if err != nil {
		return nil, nil, err
	}
	if list.Kind == yaml.MappingNode {
		top, err = fieldsOf(list)
		if err != nil {
			return nil, nil, fmt.Errorf("%s: %w", listFile, err)
		}
		list = top["bmcs"]
	}
	if list == nil || list.Kind != yaml.SequenceNode || len(list.Content) == 0 {
		return nil, nil, fmt.Errorf("%s lists no BMC; write it as in bmcs: [{url: https://10.0.9.11}]", listFile)
	}
	if len(list.Content) > maxBMCs {
		return nil, nil, fmt.Errorf("%s lists more than %d BMCs", listFile, maxBMCs)
	}
	return top, list.Content, nil
}

var lineNumber = regexp.MustCompile(`line \d+`)

// onlyDocument refuses a second document, whose BMCs would go unread.
func onlyDocument(content string) (*yaml.Node, error) {
	decoder := yaml.NewDecoder(strings.NewReader(connect.JSONAsYAML(content)))
	root := &yaml.Node{}
	for {
		var document yaml.Node
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			return root, nil
		}
		if err != nil {
			where := cmp.Or(lineNumber.FindString(err.Error()), "its start, or a value that begins with *")
			return nil, fmt.Errorf("%s is not valid YAML, near %s; indent with spaces, and quote any value that has a symbol", listFile, where)
		}
		if document.Content[0].ShortTag() == "!!null" {
			continue
		}
		if !root.IsZero() {
			return nil, fmt.Errorf("%s has a second document at line %d; put all BMCs in one list", listFile, document.Line)
		}
		root = document.Content[0]
	}
}

func readEntries(items []*yaml.Node, defaults entry) config {
	var c config
	listed := map[string]entry{}
	for i, item := range items {
		e, err := readEntry(item, defaults)
		earlier, repeated := listed[e.address]
		if err == nil && repeated && earlier != e {
			err = errors.New("an earlier entry has the same url, with other settings")
		}
		if err != nil {
			c.skipped = append(c.skipped, fmt.Errorf("%s: %w", describeEntry(i+1, item, e), err))
			continue
		}
		if !repeated {
			listed[e.address] = e
			c.entries = append(c.entries, e)
		}
	}
	return c
}

func describeEntry(number int, item *yaml.Node, e entry) string {
	where := fmt.Sprintf("line %d", item.Line)
	if e.address != "" {
		where += ", " + e.address
	}
	return fmt.Sprintf("entry %d of %s (%s)", number, listFile, where)
}

// entryKeys are the keys that an entry may have. A name is only for the file's readers.
var entryKeys = []string{"url", "username", "password", "fingerprint", "name"}

// readEntry returns the address even with an error, if it got that far.
func readEntry(item *yaml.Node, defaults entry) (entry, error) {
	own := fields{"url": resolved(item)}
	var err error
	if resolved(item).Kind == yaml.MappingNode {
		own, err = fieldsOf(resolved(item))
		if err != nil {
			return entry{}, err
		}
	}
	url, err := own.text("url", "")
	if err != nil {
		return entry{}, err
	}
	defaults.address, err = parseAddress(url)
	if err != nil {
		return entry{}, err
	}
	for key := range own {
		if !slices.Contains(entryKeys, key) {
			return defaults, errors.New("it has another key than " + text.Join(entryKeys))
		}
	}
	e, err := own.over(defaults)
	if err != nil {
		return defaults, err
	}
	return e, e.checkCredential()
}

func (e entry) checkCredential() error {
	switch {
	case e.username == "":
		return errors.New("it has no username, and the top of the file has none")
	case e.password == "":
		return errors.New("it has no password, and the top of the file has none")
	case strings.Contains(e.username, ":"):
		return errors.New("its username has a colon, which Basic authentication cannot send")
	}
	return nil
}
