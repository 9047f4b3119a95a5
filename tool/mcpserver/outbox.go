package mcpserver

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"io"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/corral-run/corral/tool"
)

const (
	// A stand-in is this prefix, a parcel's id, and a letter for the part.
	standInPrefix  = `corral-parcel-`
	textPart       = "-t"
	structuredPart = "-s"

	// messageOverhead is about what a goroutine and the SDK hold for any message that waits.
	messageOverhead = 16 << 10
)

// An outbox keeps the results of calls until they are written to one stream.
//
// The SDK would escape a result as HTML, to as much as six times its size, and
// keep three copies of that for as long as the client takes to read it. It does
// not say when that is over, either. So the SDK is given short stand-ins, and
// the outbox puts the result in their place as the message is written.
type outbox struct {
	mu      sync.Mutex
	parcels map[string]*parcel // by id
	closed  bool
}

// A parcel is the result of one call.
type parcel struct {
	text, structured json.RawMessage
	isError          bool
	size             int64 // of all that is held until it is written
	// done is called once, when the parcel has been written or never will be.
	done func(delivered bool)
}

// newParcel wraps the result of a call, whose input the SDK keeps as long.
func newParcel(input json.RawMessage, res tool.Result) *parcel {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(res.Text) // a string cannot fail

	// Some clients take these for the end of a line, and so of the message.
	structured := res.Structured
	for separator, escaped := range map[string]string{"\u2028": `\u2028`, "\u2029": `\u2029`} {
		if bytes.Contains(structured, []byte(separator)) {
			structured = bytes.ReplaceAll(structured, []byte(separator), []byte(escaped))
		}
	}
	return &parcel{
		text: bytes.TrimSpace(text.Bytes()), structured: structured, isError: res.IsError,
		size: int64(len(input) + text.Len() + len(structured) + messageOverhead),
	}
}

// put takes a parcel, and returns what the SDK is to send for it.
func (o *outbox) put(p *parcel) *mcp.CallToolResult {
	id := rand.Text()
	standIn := &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: standInPrefix + id + textPart}}, IsError: p.isError}
	if p.structured != nil {
		standIn.StructuredContent = standInPrefix + id + structuredPart
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.closed {
		p.done(false)
		return standIn
	}
	if o.parcels == nil {
		o.parcels = map[string]*parcel{}
	}
	o.parcels[id] = p
	return standIn
}

// write writes one message of the SDK's, with its parcel if it has one.
func (o *outbox) write(w io.Writer, message []byte) (err error) {
	id, p := o.parcelOf(message)
	if p == nil {
		_, err = w.Write(message)
		return err
	}
	defer func() { o.settle(id, err == nil) }()
	// Split at the quotes of the stand-ins, each piece but the first opens with a part's letter.
	pieces := bytes.Split(message, []byte(`"`+standInPrefix+id))
	_, err = w.Write(pieces[0])
	for _, piece := range pieces[1:] {
		letter, rest, _ := bytes.Cut(piece, []byte(`"`))
		part := p.text
		if string(letter) == structuredPart {
			part = p.structured
		}
		for _, data := range [][]byte{part, rest} {
			if err == nil {
				_, err = w.Write(data)
			}
		}
	}
	return err
}

// sizeOf is about how much is held for a message until it is written.
func (o *outbox) sizeOf(message []byte) int64 {
	if _, p := o.parcelOf(message); p != nil {
		return int64(len(message)) + p.size
	}
	return int64(len(message)) + messageOverhead
}

// parcelOf tries whatever looks like a stand-in, as a request's id can too.
func (o *outbox) parcelOf(message []byte) (id string, p *parcel) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for piece := range bytes.SplitSeq(message, []byte(standInPrefix)) {
		id, _, _ := bytes.Cut(piece, []byte("-"))
		if p := o.parcels[string(id)]; p != nil {
			return string(id), p
		}
	}
	return "", nil
}

func (o *outbox) settle(id string, delivered bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if p := o.parcels[id]; p != nil {
		delete(o.parcels, id)
		p.done(delivered)
	}
}

// close gives up the parcels that are left, and any that come later.
func (o *outbox) close() {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, p := range o.parcels {
		p.done(false)
	}
	o.parcels, o.closed = nil, true
}
