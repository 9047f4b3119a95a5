package otlp

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"
)

// A client posts batches of spans. It implements otlptrace.Client.
type client struct {
	endpoint *url.URL
	headers  http.Header
	gzip     bool
	http     *http.Client
	logger   *slog.Logger

	life    context.Context
	end     context.CancelFunc
	failing atomic.Bool // and the logger has been told
}

func (*client) Start(context.Context) error { return nil }
func (*client) Stop(context.Context) error  { return nil }

// UploadTraces reports a failure itself, once for each outage. The SDK would do so for every batch.
func (c *client) UploadTraces(ctx context.Context, spans []*tracepb.ResourceSpans) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(c.life, cancel)()
	if err := c.upload(ctx, spans); err != nil {
		c.lost(err)
	} else {
		c.failing.Store(false)
	}
	return nil
}

func (c *client) lost(err error) {
	if !c.failing.Swap(true) {
		c.logger.Warn("some traces could not be exported", "collector", c.endpoint.Host, "error", err)
	}
}

func (c *client) upload(ctx context.Context, spans []*tracepb.ResourceSpans) error {
	// This is the same on the wire as an ExportTraceServiceRequest, whose package imports gRPC.
	body, err := proto.Marshal(&tracepb.TracesData{ResourceSpans: spans})
	if err != nil {
		return err
	}
	if c.gzip {
		var packed bytes.Buffer
		packer := gzip.NewWriter(&packed)
		_, _ = packer.Write(body) // a buffer takes it all
		_ = packer.Close()
		body = packed.Bytes()
	}
	// The pauses are short, since the last batch holds up the command's exit.
	const tries = 3
	for try, pause := 1, 100*time.Millisecond; ; try, pause = try+1, 4*pause {
		retryAfter, again, err := c.post(ctx, body)
		if !again || try == tries {
			return err
		}
		select {
		case <-time.After(max(pause, retryAfter)):
		case <-ctx.Done():
			return err
		}
	}
}

// post's error leaves out the URL and the reply's text, either of which may hold a credential.
func (c *client) post(ctx context.Context, body []byte) (retryAfter time.Duration, again bool, err error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, c.endpoint.String(), bytes.NewReader(body))
	if err != nil {
		return 0, false, errors.New("the endpoint is not a URL")
	}
	req.Header = c.headers.Clone()
	if req.Header.Set("Content-Type", "application/x-protobuf"); c.gzip {
		req.Header.Set("Content-Encoding", "gzip")
	}
	reply, err := c.http.Do(req)
	if err != nil {
		return 0, true, errors.Unwrap(err) // it is a *url.Error
	}
	defer reply.Body.Close()
	_, _ = io.CopyN(io.Discard, reply.Body, 64<<10) // so that the connection serves again
	if reply.StatusCode/100 == 2 {
		return 0, false, nil
	}
	passing := []int{http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout}
	seconds, _ := strconv.ParseUint(reply.Header.Get("Retry-After"), 10, 16)
	return time.Duration(seconds) * time.Second, slices.Contains(passing, reply.StatusCode),
		fmt.Errorf("it answered %d %s", reply.StatusCode, http.StatusText(reply.StatusCode))
}
