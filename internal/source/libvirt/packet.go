package libvirt

import "encoding/binary"

// A packet starts with seven 32-bit words: its length, program, version, procedure, type, serial and status.
const (
	wordSize    = 4
	headerSize  = 7 * wordSize
	procedureAt = 3 * wordSize
	statusAt    = 6 * wordSize
	statusOK    = 0
	// maxPacket has room for the longest string of the protocol, and for its 16,384 domains with names of 200 characters.
	maxPacket = 4 << 20
)

// The procedures that the guard looks into.
const (
	procedureOpen           = 1
	procedureGetXMLDesc     = 14
	procedureLookupByUUID   = 24
	procedureAuthList       = 66
	procedureListAllDomains = 273
)

// holdsWhatItClaims says whether each string and list of a reply fits in it. The library allocates
// the claimed length before it reads any of the content, so four wrong bytes could cost gigabytes.
func holdsWhatItClaims(packet []byte) bool {
	body := fields{rest: packet[headerSize:]}
	if binary.BigEndian.Uint32(packet[statusAt:]) != statusOK {
		// The message follows the error's code, its origin, and a word that says that there is one.
		body.skip(3 * wordSize)
		body.skipString()
		return !body.overrun
	}
	switch binary.BigEndian.Uint32(packet[procedureAt:]) {
	case procedureGetXMLDesc, procedureLookupByUUID:
		body.skipString()
	case procedureAuthList:
		body.skip(body.length() * wordSize)
	case procedureListAllDomains:
		const uuidAndID = 16 + wordSize
		for left := body.length(); left > 0 && !body.overrun; left-- {
			body.skipString()
			body.skip(uuidAndID)
		}
	}
	return !body.overrun
}

// fields steps through XDR. The library's own decoder, which could be given a limit, is not exported.
type fields struct {
	rest    []byte
	overrun bool
}

func (f *fields) skip(bytes int64) {
	if bytes > int64(len(f.rest)) {
		f.overrun = true
		return
	}
	f.rest = f.rest[bytes:]
}

func (f *fields) length() int64 {
	word := f.rest
	f.skip(wordSize)
	if f.overrun {
		return 0
	}
	return int64(binary.BigEndian.Uint32(word))
}

func (f *fields) skipString() {
	paddedWords := (f.length() + wordSize - 1) / wordSize
	f.skip(paddedWords * wordSize)
}
