package registry

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/pinmirror/pinmirror/internal/advice"
	"github.com/pinmirror/pinmirror/resolve/ref"
)

const maxRedirects = 10

// request is one call of the registry API.
type request struct {
	access
	sendOptions
	method string
	url    *url.URL
	header http.Header

	body       []byte
	stream     io.ReadCloser // in place of body; it cannot be sent twice
	size       int64         // of stream
	noRedirect bool          // return a redirect and do not follow it
}

// response is an HTTP response whose body has been read.
type response struct {
	status int
	url    *url.URL
	header http.Header
	body   []byte
}

// root returns the URL of a registry's API.
func (c *Client) root(registry string) *url.URL {
	u := &url.URL{Scheme: "https", Host: apiHost(registry), Path: "/v2/"}
	if listed(c.options.PlainHTTP, registry) {
		u.Scheme = "http"
	}
	return u
}

// newRequest returns a request for a path in a repository.
func (c *Client) newRequest(method string, repo ref.Repo, path ...string) request {
	req := request{method: method, url: c.root(repo.Host).JoinPath(repo.Path).JoinPath(path...), header: http.Header{}}
	req.access = access{repo: repo, push: req.writes() || c.options.Push}
	return req
}

func (r request) writes() bool { return r.method != http.MethodGet && r.method != http.MethodHead }

// send tries a request once. Any status from 400 up comes back as an [Error].
// An error that already has a side came from the source, while the body of an upload was read.
func (c *Client) send(ctx context.Context, r request) (*http.Response, error) {
	started := time.Now()
	resp, err := c.roundTrip(ctx, r)
	if err == nil && resp.StatusCode >= http.StatusBadRequest {
		err = responseError(resp)
		discard(resp)
	}
	if refusal, ok := errors.AsType[*Error](err); ok && refusal.Side == "" {
		refusal.concurrent = c.network.concurrentSince(refusal.Host, started)
		err = advice.Attach(err, c.explain(ctx, refusal, r)...)
	}
	if err != nil {
		return nil, err
	}
	return resp, nil
}

func (c *Client) roundTrip(ctx context.Context, r request) (*http.Response, error) {
	if err := c.ping(ctx, r.repo.Host); err != nil {
		return nil, err
	}
	req, err := http.NewRequestWithContext(ctx, r.method, r.url.String(), bytes.NewReader(r.body))
	if err != nil {
		return nil, permanentError{withoutURL(err)}
	}
	req.Header = r.header
	if r.stream != nil {
		req.Body = r.stream
		req.GetBody = nil
		req.ContentLength = r.size
	}
	reached := r.url.Host
	client := http.Client{
		Transport: authorizer{c, r.access, sender{c.network, r.sendOptions}},
		CheckRedirect: func(next *http.Request, via []*http.Request) error {
			next.Header.Del("Referer") // it may be a signed URL
			switch {
			case r.noRedirect, next.Method != r.method: // a write that is turned into a GET would seem to succeed
				return http.ErrUseLastResponse
			case len(via) > maxRedirects:
				return permanentError{fmt.Errorf("%s redirects in a loop", r.url.Host)}
			}
			reached = next.URL.Host
			return nil
		},
	}
	resp, err := client.Do(req)
	if err != nil && !r.writes() && !c.isRegistry(reached, r.repo.Host) {
		return nil, fmt.Errorf("%w; %s", withoutURL(err), redirectAdvice(r.repo.Host))
	}
	if err != nil {
		return nil, withoutURL(err)
	}
	if resp.StatusCode/100 == 3 && !r.noRedirect {
		discard(resp)
		return nil, permanentError{
			fmt.Errorf("%s answers a %s with %s: use the address that it redirects to", r.url.Host, r.method, resp.Status),
		}
	}
	return resp, nil
}

// fetch tries a request once, and reads at most limit bytes of answer.
func (c *Client) fetch(ctx context.Context, r request, limit int64) (response, error) {
	resp, err := c.send(ctx, r)
	if err != nil {
		return response{}, err
	}
	defer resp.Body.Close()
	return readResponse(resp, limit)
}

func readResponse(resp *http.Response, limit int64) (response, error) {
	from := resp.Request.URL
	body, err := io.ReadAll(io.LimitReader(resp.Body, limit+1))
	if err != nil {
		return response{}, fmt.Errorf("reading from %s: %w", from.Host, err)
	}
	if int64(len(body)) > limit {
		return response{}, permanentError{
			fmt.Errorf("the answer of %s is larger than the limit of %d MiB", from.Host, limit>>20),
		}
	}
	return response{resp.StatusCode, from, resp.Header, body}, nil
}

// call is fetch with retries.
func (c *Client) call(ctx context.Context, r request, limit int64) (response, error) {
	return retry(ctx, c, func() (response, error) { return c.fetch(ctx, r, limit) })
}

// discard closes a response whose body is of no interest, and keeps its connection if the body is short.
func discard(resp *http.Response) {
	_, _ = io.CopyN(io.Discard, resp.Body, maxErrorBody)
	_ = resp.Body.Close()
}

// Download returns the body of a URL outside the registry API, such as a file of a chart
// repository, with the client's TLS, proxy and retry settings. It sends no login from an
// auth file, and refuses a body of more than limit bytes.
func (c *Client) Download(ctx context.Context, address *url.URL, limit int64) ([]byte, error) {
	return c.DownloadAs(ctx, address, "", limit)
}

// DownloadAs is [Client.Download] for a server that wants to be told which media type to send.
func (c *Client) DownloadAs(ctx context.Context, address *url.URL, mediaType string, limit int64) ([]byte, error) {
	return c.download(ctx, address, mediaType, limit, false)
}

// DownloadOptional is [Client.Download] for a file that may not exist.
// Some servers say so by closing the connection, so that is tried only a few times.
func (c *Client) DownloadOptional(ctx context.Context, address *url.URL, limit int64) ([]byte, error) {
	return c.download(ctx, address, "", limit, true)
}

func (c *Client) download(
	ctx context.Context, address *url.URL, mediaType string, limit int64, optional bool,
) ([]byte, error) {
	kind := download
	if limit <= SmallBlob { // many small files share a connection
		kind = shared
	}
	a, err := retry(ctx, c, func() (response, error) {
		resp, err := c.network.get(ctx, address, mediaType, kind)
		if optional && errors.Is(err, io.EOF) {
			err = limitedRetryError{err}
		}
		if err != nil {
			return response{}, err
		}
		defer resp.Body.Close()
		if resp.StatusCode != http.StatusOK {
			return response{}, responseError(resp)
		}
		return readResponse(resp, limit)
	})
	return a.body, err
}
