package connect

import (
	"fmt"
	"io"
	"net/http"
	"sync"
)

const chunkSize = 32 << 10

type chunk [chunkSize]byte

// chunks are reused, so a refused reply leaves no garbage. A buffer that grows would leave several times
// the reply's size, and the next call would allocate as much again before the collector has run.
var chunks = sync.Pool{New: func() any { return new(chunk) }}

// readReply reads a body whole, within the bounds. entryTag starts each entry if the body is XML.
func readReply(reply *http.Response, entryTag string) ([]byte, error) {
	limit := MaxReply
	errOverLimit := ErrTooLarge
	if reply.StatusCode >= http.StatusMultipleChoices {
		limit = maxOrdinaryReply
		errOverLimit = fmt.Errorf("the reply with HTTP %d is larger than %d MiB", reply.StatusCode, limit>>20)
	}
	if reply.ContentLength > int64(limit) {
		return nil, errOverLimit
	}

	var body replyBuffer
	defer body.release()
	// Unlike io.Copy, this loop needs no buffer of its own for each of many small replies.
	next := chunks.Get().(*chunk)
	defer chunks.Put(next)
	document := outline{entryTag: entryTag}
	for {
		n, readErr := reply.Body.Read(next[:])
		if body.size+n > limit {
			return nil, errOverLimit
		}
		if err := document.scan(next[:n]); err != nil {
			return nil, err
		}
		if err := body.write(next[:n]); err != nil {
			return nil, err
		}
		if readErr == io.EOF {
			break
		}
		if readErr != nil {
			return nil, fmt.Errorf("reading the reply: %w", readErr)
		}
	}
	// A decoder would copy such a reply several times before it refused it.
	if body.size > maxOrdinaryReply && !document.isWholeList() {
		return nil, fmt.Errorf("the reply is larger than %d MiB, and is no whole list in the API's format", maxOrdinaryReply>>20)
	}
	return body.bytes(), nil
}

// replyBuffer holds a reply until it is known to be acceptable.
type replyBuffer struct {
	chunks []*chunk
	size   int
	memory Reservation
}

func (b *replyBuffer) write(data []byte) error {
	for len(data) > 0 {
		filled := b.size % chunkSize
		if filled == 0 {
			if err := b.memory.Grow(chunkSize); err != nil {
				return err
			}
			b.chunks = append(b.chunks, chunks.Get().(*chunk))
		}
		last := b.chunks[len(b.chunks)-1]
		n := copy(last[filled:], data)
		b.size += n
		data = data[n:]
	}
	return nil
}

// bytes returns a copy, which outlives release.
func (b *replyBuffer) bytes() []byte {
	whole := make([]byte, b.size)
	for i, part := range b.chunks {
		copy(whole[i*chunkSize:], part[:])
	}
	return whole
}

func (b *replyBuffer) release() {
	for _, part := range b.chunks {
		chunks.Put(part)
	}
	b.memory.Release()
}
