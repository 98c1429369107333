package connect

import "fmt"

const (
	// maxEntries bounds the entries of one reply's lists. An empty one costs 3 bytes to send, and a hundred times that to decode.
	maxEntries = 100_000
	// maxDepth is the limit of encoding/json too.
	maxDepth = 10_000
)

var (
	errTooManyEntries = fmt.Errorf("the reply's lists have more than %d entries", maxEntries)
	errTooDeep        = fmt.Errorf("the reply is more than %d levels deep", maxDepth)
)

// outline follows the structure of a reply as it arrives, without decoding it.
type outline struct {
	// entryTag starts each entry if the API's lists are XML. Its first byte occurs in it only once.
	entryTag string
	// tagSeen is how much of entryTag the last bytes have matched.
	tagSeen    int
	xmlEntries int

	// open holds the JSON brackets that are yet to be closed.
	open []byte
	// quoted is true within a JSON string, and escaped directly after a backslash there.
	quoted      bool
	escaped     bool
	jsonEntries int
	// outside counts the bytes that are in no JSON list or object.
	outside int
}

// scan takes the next part of the reply.
func (o *outline) scan(part []byte) error {
	// A client for an XML API also fetches credentials, which come as JSON.
	o.scanJSON(part)
	if o.entryTag != "" {
		o.scanXML(part)
	}
	if len(o.open) > maxDepth {
		return errTooDeep
	}
	if max(o.jsonEntries, o.xmlEntries) > maxEntries {
		return errTooManyEntries
	}
	return nil
}

func (o *outline) scanJSON(part []byte) {
	for _, c := range part {
		if o.quoted {
			o.scanQuoted(c)
			continue
		}
		if c == '[' || c == '{' {
			o.open = append(o.open, c)
			continue
		}
		if len(o.open) == 0 {
			o.outside++
			continue
		}
		innermost := len(o.open) - 1
		switch c {
		case '"':
			o.quoted = true
		case ']', '}':
			o.open = o.open[:innermost]
		case ',':
			if o.open[innermost] == '[' {
				o.jsonEntries++
			}
		}
	}
}

// scanQuoted takes the next byte of a JSON string.
func (o *outline) scanQuoted(c byte) {
	switch {
	case o.escaped:
		o.escaped = false
	case c == '\\':
		o.escaped = true
	case c == '"':
		o.quoted = false
	}
}

func (o *outline) scanXML(part []byte) {
	for _, c := range part {
		if c != o.entryTag[o.tagSeen] {
			o.tagSeen = 0
		}
		if c == o.entryTag[o.tagSeen] {
			o.tagSeen++
		}
		if o.tagSeen == len(o.entryTag) {
			o.xmlEntries++
			o.tagSeen = 0
		}
	}
}

// isWholeList says whether a large reply that has ended could be a list of the API's, and not a proxy's page or a document that was cut short.
func (o *outline) isWholeList() bool {
	if o.entryTag != "" {
		return o.xmlEntries > 0
	}
	return len(o.open) == 0 && o.outside < maxOrdinaryReply
}
