package registry

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"

	v1 "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/pinmirror/pinmirror/internal/concurrent/memo"
	"github.com/pinmirror/pinmirror/resolve/ref"
)

// SmallBlob is the size up to which a blob costs round trips and not bandwidth, and so travels with the small requests.
const SmallBlob = 128 << 10

// BlobRead says which bytes to read.
type BlobRead struct {
	Repo   ref.Repo
	Blob   v1.Descriptor
	Offset int64
	// OneStream reads with one request and not in parallel ranges. It is slower,
	// but it gets past a cache that serves ranges wrongly.
	OneStream bool
}

func (c *Client) blobRequest(method string, repo ref.Repo, blob v1.Descriptor) request {
	req := c.newRequest(method, repo, "blobs", blob.Digest.String())
	req.priority = priorityOf(blob)
	return req
}

// HasBlob reports whether a repository holds a blob.
func (c *Client) HasBlob(ctx context.Context, repo ref.Repo, blob v1.Descriptor) (bool, error) {
	req := c.blobRequest(http.MethodHead, repo, blob)
	req.noRedirect = true // a registry redirects only for what it holds, and the URL may be signed for GET alone
	_, err := c.call(ctx, req, 0)
	if errors.Is(err, ErrNotFound) {
		return false, nil
	}
	return err == nil, err
}

// OpenBlob returns the bytes of a blob from an offset on, or [ErrNotFound]. A read
// that is cut or stalls goes on from where it stopped. The bytes are not checked
// against the digest: see [Verify]. ctx must last until the reader is closed.
func (c *Client) OpenBlob(ctx context.Context, read BlobRead) (io.ReadCloser, error) {
	if read.Offset >= read.Blob.Size {
		return http.NoBody, nil
	}
	return routed(ctx, c, read.Repo.At(read.Blob.Digest), func(at ref.Ref) (io.ReadCloser, error) {
		source := &blobSource{client: c, repo: at.Repo, blob: read.Blob}
		end := read.Blob.Size
		if !read.OneStream {
			end = min(end, read.Offset+rangeSize)
		}
		first := source.rangeDownload(ctx, read.Offset, end)
		if err := first.retrier.do(ctx, first.connect); err != nil {
			return nil, err
		}
		if !first.ranged || end == read.Blob.Size {
			first.end = read.Blob.Size
			return first, nil
		}
		return readAhead(ctx, source, first), nil
	})
}

// blobSource is where a blob's bytes are. All its ranges share one redirect.
type blobSource struct {
	client *Client
	repo   ref.Repo
	blob   v1.Descriptor

	mu       sync.Mutex
	location *url.URL
}

func (s *blobSource) request() request {
	return s.client.blobRequest(http.MethodGet, s.repo, s.blob)
}

// locate returns the request for the blob's bytes. It asks the registry over the shared
// connection, so that a registry that only redirects needs no connections for bulk data.
func (s *blobSource) locate(ctx context.Context, shortTimeout bool) (request, error) {
	req := s.request()
	req.shortTimeout = shortTimeout
	if s.blob.Size <= SmallBlob {
		return req, nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if registry := memo.At(&s.client.servers, req.url.Host); s.location == nil && !registry.servesBlobs.Load() {
		probe := s.request()
		probe.noRedirect, probe.shortTimeout = true, shortTimeout
		probe.header.Set("Range", "bytes=0-0")
		resp, err := s.client.send(ctx, probe)
		if err != nil {
			return req, err
		}
		discard(resp)
		if resp.StatusCode/100 != 3 {
			registry.servesBlobs.Store(true)
		} else if s.location, err = resp.Location(); err != nil {
			return req, limitedRetryError{fmt.Errorf("%s redirects to no valid address", req.url.Host)}
		}
	}
	req.kind = download
	if s.location != nil {
		req.url = s.location
	}
	return req, nil
}

// relocate replaces the location old, unless another range has done so.
func (s *blobSource) relocate(old, current *url.URL) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.location == old {
		s.location = current
	}
}

// rangeDownload reads the bytes from next up to end, over as many requests as that takes.
type rangeDownload struct {
	ctx       context.Context
	source    *blobSource
	next, end int64
	retrier   *retrier
	body      io.ReadCloser
	ranged    bool // the host honoured Range
}

func (s *blobSource) rangeDownload(ctx context.Context, from, to int64) *rangeDownload {
	return &rangeDownload{ctx: ctx, source: s, next: from, end: to, retrier: s.client.newRetrier()}
}

func (s *rangeDownload) connect() error {
	req, err := s.source.locate(s.ctx, s.retrier.tries == 0)
	if err != nil {
		return err
	}
	if s.next > 0 || s.end < s.source.blob.Size {
		req.header.Set("Range", fmt.Sprintf("bytes=%d-%d", s.next, s.end-1))
	}
	if s.end < s.source.blob.Size {
		s.source.warmUp(s.ctx, req)
	}
	resp, err := s.source.client.send(s.ctx, req)
	if refusal, ok := errors.AsType[*Error](err); ok && refusal.Status/100 == 4 && refusal.final() &&
		s.redirected(req, refusal) {
		// Blob stores differ in how they say that a signed URL has expired.
		s.source.relocate(req.url, nil)
		return limitedRetryError{err}
	}
	if err != nil {
		return err
	}
	if err := s.align(resp); err != nil {
		_ = resp.Body.Close()
		return err
	}
	s.body = resp.Body
	return nil
}

func (s *rangeDownload) redirected(req request, refusal *Error) bool {
	home := s.source.request().url
	return refusal.Host != home.Host || req.url.Path != home.Path
}

// align moves the body of a response to the next byte that is wanted.
func (s *rangeDownload) align(resp *http.Response) error {
	host := resp.Request.URL.Host
	if s.ranged = resp.StatusCode == http.StatusPartialContent; s.ranged {
		if got := resp.Header.Get("Content-Range"); !strings.HasPrefix(got, fmt.Sprintf("bytes %d-", s.next)) {
			return limitedRetryError{fmt.Errorf("%s sent the range %q for one that starts at %d", host, got, s.next)}
		}
		return nil
	}
	if size := s.source.blob.Size; resp.ContentLength >= 0 && resp.ContentLength != size {
		return limitedRetryError{
			fmt.Errorf("%s sent %d bytes for a blob of %d: %w", host, resp.ContentLength, size, ErrCorrupt),
		}
	}
	if _, err := io.CopyN(io.Discard, resp.Body, s.next); err != nil {
		return fmt.Errorf("reading from %s: %w", host, noEOF(err))
	}
	return nil
}

func (s *rangeDownload) Read(p []byte) (int, error) {
	for s.next < s.end && len(p) > 0 {
		n, err := s.try(p[:min(int64(len(p)), s.end-s.next)])
		if n > 0 {
			s.retrier.progressed()
			return n, nil
		}
		if err != nil {
			if err := s.retrier.pause(s.ctx, err); err != nil {
				return 0, err
			}
		}
	}
	if s.next < s.end {
		return 0, nil
	}
	return 0, io.EOF
}

func (s *rangeDownload) try(p []byte) (int, error) {
	if s.body == nil {
		if err := s.connect(); err != nil {
			return 0, err
		}
	}
	n, err := s.body.Read(p)
	s.next += int64(n)
	if err != nil || s.next == s.end {
		_ = s.Close()
	}
	if err != nil {
		return n, fmt.Errorf("reading from %s: %w", s.source.repo.Host, noEOF(err))
	}
	return n, nil
}

func (s *rangeDownload) Close() error {
	if body := s.body; body != nil {
		s.body = nil
		return body.Close()
	}
	return nil
}

// noEOF makes sure that a cut response is not mistaken for the end of the blob.
func noEOF(err error) error {
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}
