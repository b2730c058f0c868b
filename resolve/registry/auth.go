package registry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/go-containerregistry/pkg/v1/remote/transport"

	"github.com/pinmirror/pinmirror/internal/advice"
	"github.com/pinmirror/pinmirror/internal/concurrent/memo"
	"github.com/pinmirror/pinmirror/resolve/ref"
)

// server is what has been learnt of a host that speaks the registry API.
type server struct {
	pinging     sync.Mutex
	pinged      bool
	challenge   atomic.Pointer[transport.Challenge]
	servesBlobs atomic.Bool // itself, and not by a redirect
	warmedUp    atomic.Bool // it has connections for bulk data
	probed      atomic.Bool // it was asked where it keeps a large blob
}

// access is what a request needs to be allowed.
type access struct {
	repo   ref.Repo // with no path, the registry's catalog
	push   bool
	delete bool
	mount  ref.Repo // also read from here
}

func (a access) scopes() []string {
	if a.repo.Path == "" {
		return []string{"registry:catalog:*"}
	}
	scopes := []string{"repository:" + a.repo.Path + ":pull"}
	if a.push {
		scopes[0] += ",push"
	}
	// Distribution needs "delete" or "*". Quay rejects "delete", grants "*" only to admins, and needs only "push".
	if a.delete {
		scopes[0] += ",*"
	}
	if a.mount.Path != "" {
		scopes = append(scopes, "repository:"+a.mount.Path+":pull")
	}
	return scopes
}

type tokenKey struct {
	host   string
	access access
}

// token is the value of an Authorization header, which may be empty.
type token struct {
	header  string
	expires time.Time   // zero: never
	login   *loginCheck // of the password, if the header holds one
	refused atomic.Bool // by the host, so it must be replaced
}

func (t *token) expired() bool { return !t.expires.IsZero() && time.Now().After(t.expires) }

type tokenSlot struct {
	mu    sync.Mutex
	token *token
}

// Ping returns nil if a registry can be reached. It proves no access.
func (c *Client) Ping(ctx context.Context, registry string) error {
	err := c.newRetrier().do(ctx, func() error { return c.ping(ctx, registry) })
	if refusal, ok := errors.AsType[*Error](err); ok {
		return advice.Attach(err, c.explain(ctx, refusal, c.newRequest(http.MethodGet, ref.Repo{Host: registry}))...)
	}
	return err
}

// IsQuay reports whether a registry that has been reached is a Quay, which shows in the path of its token service.
func (c *Client) IsQuay(registry string) bool {
	challenge := memo.At(&c.servers, apiHost(registry)).challenge.Load()
	return challenge != nil && strings.HasSuffix(challenge.Parameters["realm"], "/v2/auth")
}

// ping learns how a registry wants to be logged in to. Each registry is asked once.
func (c *Client) ping(ctx context.Context, registry string) error {
	s := memo.At(&c.servers, apiHost(registry))
	s.pinging.Lock()
	defer s.pinging.Unlock()
	if s.pinged {
		return nil
	}
	resp, err := c.network.get(ctx, c.root(registry), "", shared)
	if err != nil {
		return err
	}
	defer discard(resp)
	if transientStatus(resp.StatusCode) || resp.StatusCode == http.StatusBadRequest {
		return responseError(resp)
	}
	if resp.Request.URL.Host == apiHost(registry) {
		s.challenge.Store(challengeOf(resp))
	}
	s.pinged = true
	return nil
}

var challengeParameter = regexp.MustCompile(`(\w+)\s*=\s*(?:"([^"]*)"|([^\s,]*))`)

// challengeOf returns the Bearer challenge of a response, else its Basic one, else nil.
func challengeOf(resp *http.Response) *transport.Challenge {
	var basic *transport.Challenge
	for _, header := range resp.Header.Values("WWW-Authenticate") {
		scheme, rest, _ := strings.Cut(header, " ")
		challenge := &transport.Challenge{
			Scheme: strings.ToLower(scheme), Parameters: map[string]string{}, Insecure: resp.Request.URL.Scheme == "http",
		}
		for _, match := range challengeParameter.FindAllStringSubmatch(rest, -1) {
			key := strings.ToLower(match[1])
			challenge.Parameters[key] = cmp.Or(challenge.Parameters[key], match[2], match[3])
		}
		switch challenge.Scheme {
		case "bearer":
			return challenge
		case "basic":
			basic = challenge
		}
	}
	return basic
}

// authorizer logs in to each host that a request is sent or redirected to. It
// works below the redirects, so no header is carried from one host to the next.
type authorizer struct {
	client *Client
	access access
	next   http.RoundTripper
}

func (a authorizer) RoundTrip(req *http.Request) (*http.Response, error) {
	for retried := false; ; retried = true {
		t, err := a.client.token(req.Context(), tokenKey{req.URL.Host, a.access})
		if err != nil {
			return nil, err
		}
		resp, err := a.next.RoundTrip(withAuthorization(req, t.header))
		if err != nil || resp.StatusCode != http.StatusUnauthorized {
			return resp, err
		}
		if challenge := challengeOf(resp); challenge != nil {
			memo.At(&a.client.servers, req.URL.Host).challenge.Store(challenge)
		}
		if retried && !t.expired() {
			t.login.recheck()
			return resp, nil
		}
		discard(resp)
		t.refused.Store(true)
		if retried || req.Body != nil && req.GetBody == nil {
			return nil, fmt.Errorf("the token for %s expired during the request", req.URL.Host)
		}
		if req.GetBody != nil {
			req = req.Clone(req.Context())
			req.Body, _ = req.GetBody() // a copy of bytes in memory
		}
	}
}

func withAuthorization(req *http.Request, header string) *http.Request {
	if header != "" {
		req = req.Clone(req.Context())
		req.Header.Set("Authorization", header)
	}
	return req
}

// token returns a token that is neither refused nor expired. Callers that need a new one share one exchange.
func (c *Client) token(ctx context.Context, key tokenKey) (*token, error) {
	challenge := memo.At(&c.servers, key.host).challenge.Load()
	if challenge == nil {
		return &token{}, nil
	}
	slot := memo.At(&c.tokens, key)
	slot.mu.Lock()
	defer slot.mu.Unlock()
	if slot.token == nil || slot.token.refused.Load() || slot.token.expired() {
		var err error
		slot.token, err = c.logIn(ctx, key, challenge) // nil on failure, so that a refused password is not sent again
		return slot.token, err
	}
	return slot.token, nil
}

// isRegistry reports whether a URL's host is that of a registry. An upload's Location may spell out the default port.
func (c *Client) isRegistry(host, registry string) bool {
	root := c.root(registry)
	port := map[string]string{"https": ":443", "http": ":80"}[root.Scheme]
	return strings.EqualFold(strings.TrimSuffix(host, port), strings.TrimSuffix(root.Host, port))
}
