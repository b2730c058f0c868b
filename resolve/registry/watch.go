package registry

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptrace"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
)

// How long a host may be silent, in multiples of [Options.Stall].
const (
	responseStalls = 4
	commitStalls   = 20 // a registry may copy a whole blob before it answers an upload
)

var errStalled = errors.New("the connection stalled")

// watch sends a request that holds a slot in l, and breaks it off if the host
// goes silent. It calls leave when the request fails, or the response's body is closed.
func (n *network) watch(req *http.Request, l *hostLimiter, shortTimeout bool, leave func()) (*http.Response, error) {
	ctx, cancel := context.WithCancelCause(req.Context())
	finish := sync.OnceFunc(func() { cancel(nil); leave() })
	stall := func() { cancel(errStalled) }
	timeout := responseStalls * n.options.Stall
	if shortTimeout {
		timeout = n.options.Stall
	}
	sending := time.AfterFunc(timeout, stall)
	defer sending.Stop()

	var sent atomic.Pointer[time.Time]
	req = req.Clone(httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GotConn: func(info httptrace.GotConnInfo) { l.gotConnection(info.Conn) },
		WroteRequest: func(info httptrace.WroteRequestInfo) {
			if info.Err != nil {
				return
			}
			sent.Store(new(time.Now()))
			if l.kind == upload {
				sending.Reset(commitStalls * n.options.Stall)
			}
		},
	}))
	req.Header.Set("User-Agent", "pinmirror")
	if req.Body != nil && req.Body != http.NoBody {
		req.Body = &sentBody{n.throttle(ctx, req.Body), sending, timeout}
	}
	started := time.Now()
	resp, err := l.transport.RoundTrip(req)
	if l.kind == upload && req.ContentLength > 0 && ctx.Err() == nil && wasCut(resp, err, sent.Load() != nil) {
		l.cut(started, n.options.Stall/minDeadlineDivisor)
	}
	if err != nil {
		finish()
		return nil, explainStall(ctx, err)
	}
	l.gotConnection(nil) // a custom transport may report no trace events
	if !transientStatus(resp.StatusCode) {
		l.succeeded(time.Since(*cmp.Or(sent.Load(), &started)))
	}
	receiving := time.AfterFunc(timeout, stall)
	receiving.Stop()
	resp.Body = n.throttle(ctx, &receivedBody{resp.Body, ctx, receiving, n.options.Stall, finish, n.options.Received})
	return resp, nil
}

func explainStall(ctx context.Context, err error) error {
	if errors.Is(context.Cause(ctx), errStalled) {
		return errStalled
	}
	return err
}

// throttle holds a transfer to the bandwidth cap, if there is one.
func (n *network) throttle(ctx context.Context, body io.ReadCloser) io.ReadCloser {
	if n.bandwidth == nil {
		return body
	}
	return throttledBody{body, ctx, n.bandwidth}
}

type throttledBody struct {
	io.ReadCloser
	ctx     context.Context
	limiter *rate.Limiter
}

func (b throttledBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p[:min(len(p), b.limiter.Burst())])
	_ = b.limiter.WaitN(b.ctx, n) // a cancelled request fails by itself
	return n, err
}

// sentBody stops the clock while it waits for its own source, since that delay is not the host's.
type sentBody struct {
	io.ReadCloser
	clock   *time.Timer
	timeout time.Duration
}

func (b *sentBody) Read(p []byte) (int, error) {
	if b.clock.Stop() {
		defer b.clock.Reset(b.timeout)
	}
	return b.ReadCloser.Read(p)
}

// receivedBody runs the clock only while it is being read, since a slow reader is not the host's fault.
type receivedBody struct {
	io.ReadCloser
	ctx     context.Context
	clock   *time.Timer
	timeout time.Duration
	finish  func()
	count   *atomic.Int64 // may be nil
}

func (b *receivedBody) Read(p []byte) (int, error) {
	b.clock.Reset(b.timeout)
	n, err := b.ReadCloser.Read(p)
	b.clock.Stop()
	if b.count != nil {
		b.count.Add(int64(n))
	}
	if err != nil && !errors.Is(err, io.EOF) {
		err = explainStall(b.ctx, err)
	}
	return n, err
}

func (b *receivedBody) Close() error {
	defer b.finish()
	return b.ReadCloser.Close()
}
