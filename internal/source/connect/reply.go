package connect

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"sync/atomic"
)

const (
	// MaxReply bounds one reply, after decompression.
	MaxReply = 32 << 20
	// mostInFlight bounds all replies that are being read at one time, from whichever providers.
	mostInFlight = 48 << 20
	// mostEntries bounds the entries of one reply's lists. An empty one costs 3 bytes to send, and a hundred times that to decode.
	mostEntries = 100_000
)

var (
	inFlight atomic.Int64

	errTooLarge       = fmt.Errorf("the reply is larger than %d MiB", MaxReply>>20)
	errTooManyAtOnce  = fmt.Errorf("the replies under way are larger than %d MiB in all", mostInFlight>>20)
	errTooManyEntries = fmt.Errorf("the reply's lists have more than %d entries", mostEntries)
)

// readReply reads a body whole, within the bounds. entryTag starts each entry if it is XML.
func readReply(reply *http.Response, entryTag string) ([]byte, error) {
	defer func() { _ = reply.Body.Close() }()
	if reply.ContentLength > MaxReply {
		return nil, errTooLarge
	}
	metered := &meter{Reader: reply.Body}
	defer func() { inFlight.Add(-metered.read) }()
	body, err := io.ReadAll(metered)
	switch {
	case err != nil:
		return nil, fmt.Errorf("reading the reply: %w", err)
	case entryTag != "" && bytes.Count(body, []byte(entryTag)) > mostEntries, jsonEntries(body) > mostEntries:
		return nil, errTooManyEntries
	}
	return body, nil
}

type meter struct {
	io.Reader
	read int64
}

func (m *meter) Read(into []byte) (int, error) {
	n, err := m.Reader.Read(into)
	m.read += int64(n)
	switch all := inFlight.Add(int64(n)); {
	case m.read > MaxReply:
		return 0, errTooLarge
	// A small reply passes, so that one provider's flood does not fail the calls to the others.
	case all > mostInFlight && m.read > 1<<20:
		return 0, errTooManyAtOnce
	}
	return n, err
}

// jsonEntries counts the commas in a document's lists, at any depth, without decoding it.
func jsonEntries(body []byte) (entries int) {
	var open []byte
	for i, quoted := 0, false; i < len(body); i++ {
		switch c := body[i]; {
		case quoted && c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case quoted:
		case c == '[' || c == '{':
			open = append(open, c)
		case len(open) == 0:
		case c == ']' || c == '}':
			open = open[:len(open)-1]
		case c == ',' && open[len(open)-1] == '[':
			entries++
		}
	}
	return entries
}
