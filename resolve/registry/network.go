package registry

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	v1 "github.com/opencontainers/image-spec/specs-go/v1"
	"golang.org/x/time/rate"
)

// traffic is a kind of request. Each host has a limiter for each kind.
type traffic int

const (
	// shared is for small requests, which share one HTTP/2 connection where the host has it.
	shared traffic = iota
	// Bulk data gets HTTP/1 connections of its own, since one connection carries only window ÷ round trip.
	download
	upload
	trafficKinds
)

// priority orders the requests that wait for a limiter.
type priority int64

const (
	normalPriority priority = iota
	// highPriority requests lead to bulk data, so the network is idle while they wait.
	highPriority
	// highestPriority requests are the last before bulk data.
	highestPriority
)

func priorityOf(blob v1.Descriptor) priority {
	if blob.Size > SmallBlob {
		return highPriority
	}
	return normalPriority
}

// sendOptions says how a request is sent.
type sendOptions struct {
	kind     traffic
	priority priority
	// shortTimeout treats a late answer as a stall.
	// It suits a first try, since the next will wait for a host that is merely slow.
	shortTimeout bool
	// hasSlot says that the caller holds a slot in the limiter already.
	hasSlot bool
}

// network holds the connections to all hosts: registries, token services and blob stores.
type network struct {
	options    Options
	bandwidth  *rate.Limiter // nil: no cap
	lastAnswer atomic.Int64  // from any host, in Unix nanoseconds

	mu    sync.Mutex
	hosts map[string]*host
}

type host struct {
	limiters     [trafficKinds]*hostLimiter
	health       health
	concurrentAt atomic.Int64 // when it last had several requests at once, in Unix nanoseconds
}

// noteConcurrency is called as a request starts and as its answer comes.
func (h *host) noteConcurrency() {
	requests := 0
	for _, l := range h.limiters {
		inFlight, _ := l.gate.Load()
		requests += inFlight
	}
	if requests > 1 {
		h.concurrentAt.Store(time.Now().UnixNano())
	}
}

// concurrentSince reports whether a host has had several requests at once since a time.
func (n *network) concurrentSince(name string, since time.Time) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	h, ok := n.hosts[name]
	return ok && h.concurrentAt.Load() >= since.UnixNano()
}

func newNetwork(options Options) *network {
	n := &network{options: options, hosts: map[string]*host{}}
	if options.BytesPerSecond > 0 {
		n.bandwidth = rate.NewLimiter(rate.Limit(options.BytesPerSecond), pageSize)
	}
	return n
}

// sender sends requests in one way. It follows no redirect and adds no login.
// It does not close the body of a request that it cannot send, since [uploader.send] closes the only one that needs it.
type sender struct {
	*network
	how sendOptions
}

// get sends a GET without a login from the keychain, and follows redirects.
func (n *network) get(ctx context.Context, address *url.URL, accept string, kind traffic) (*http.Response, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return nil, permanentError{withoutURL(err)}
	}
	if accept != "" {
		req.Header.Set("Accept", accept)
	}
	client := http.Client{Transport: sender{n, sendOptions{kind: kind, priority: highPriority}}}
	resp, err := client.Do(req)
	return resp, withoutURL(err)
}

func (s sender) RoundTrip(req *http.Request) (*http.Response, error) {
	h, err := s.host(req.URL)
	if err != nil {
		return nil, err
	}
	l := h.limiters[s.how.kind]
	leave := func() {}
	if !s.how.hasSlot {
		if err := l.gate.Enter(req.Context(), int64(s.how.priority)); err != nil {
			return nil, err
		}
		leave = l.gate.Leave
	}
	if err := h.health.givenUpError(); err != nil {
		leave()
		return nil, err
	}
	started := time.Now()
	h.noteConcurrency()
	resp, err := s.watch(req, l, s.how.shortTimeout, leave)
	h.noteConcurrency()
	switch {
	case err == nil && !transientStatus(resp.StatusCode):
		s.lastAnswer.Store(time.Now().UnixNano())
		h.health.answered()
	case err == nil:
		l.failed(resp.StatusCode, started)
		h.health.failed(fmt.Errorf("%s answers %s", req.URL.Host, resp.Status), true, s.network)
	case req.Context().Err() == nil && !isPermanent(err):
		if refused(err) && l.refused() {
			s.closeIdle() // a proxy's limit counts the idle connections to other hosts too
		}
		err = explainConnection(req.URL.Host, err)
		h.health.failed(err, false, s.network)
	}
	return resp, err
}

func (n *network) host(u *url.URL) (*host, error) {
	if err := n.checkScheme(u); err != nil {
		return nil, err
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if h, ok := n.hosts[u.Host]; ok {
		return h, nil
	}
	transports, err := newTransports(u.Host, n.options)
	if err != nil {
		return nil, permanentError{err}
	}
	h := &host{}
	for kind := range trafficKinds {
		h.limiters[kind] = newHostLimiter(kind, transports[kind], n.options.MaxConnections)
	}
	h.limiters[shared].uploads = h.limiters[upload].gate
	n.hosts[u.Host] = h
	return h, nil
}

func (n *network) closeIdle() {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, h := range n.hosts {
		for _, l := range h.limiters {
			if own, ok := l.transport.(*http.Transport); ok {
				own.CloseIdleConnections()
			}
		}
	}
}
