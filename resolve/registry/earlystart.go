package registry

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"sync/atomic"

	v1 "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/pinmirror/pinmirror/internal/concurrent/memo"
	"github.com/pinmirror/pinmirror/resolve/ref"
)

// The network is idle until the first large blob is on its way. So a copy takes some steps before they are due.

// maxEarlyReads is enough to start a copy, and costs little where a cache passes on Docker Hub's quota.
const maxEarlyReads = 16

type earlyStart struct {
	expected  atomic.Bool
	reads     atomic.Int64
	manifests memo.Table[ref.Ref, Manifest] // by digest
}

// ExpectCopy says that the images that are looked up from now on will be copied. [Client.Digest] then reads
// the first few with GET and keeps them, and the first large blob of a registry has its connections opened.
func (c *Client) ExpectCopy() { c.early.expected.Store(true) }

func (c *Client) mayReadEarly(r ref.Ref) bool {
	hasQuota := r.Repo.Host == ref.DockerHub
	isAttachment := attachmentTag.MatchString(r.Tag) // most do not exist, and none holds a large blob
	return c.early.expected.Load() && !hasQuota && !isAttachment && !r.Pinned() && c.early.reads.Add(1) <= maxEarlyReads
}

// readEarly is [Client.headManifest], but also keeps the manifest.
func (c *Client) readEarly(ctx context.Context, tag ref.Ref) (response, error) {
	a, err := c.call(ctx, c.manifestRequest(http.MethodGet, tag), MaxManifestSize)
	if errors.Is(err, ErrPullQuota) {
		return c.headManifest(ctx, tag)
	}
	if m, invalid := a.manifest(tag); err == nil && invalid == nil {
		c.early.manifests.Set(tag.Repo.At(m.Digest), m)
	}
	return a, c.checkExistence(ctx, tag, err)
}

// connectEarly opens the connections for a large blob of m, while the copy still asks its target about that.
func (c *Client) connectEarly(ctx context.Context, repo ref.Repo, m Manifest) {
	i := slices.IndexFunc(m.Blobs, c.needsConnections)
	if i < 0 || !c.early.expected.Load() || memo.At(&c.servers, apiHost(repo.Host)).probed.Swap(true) {
		return
	}
	source := &blobSource{client: c, repo: repo, blob: m.Blobs[i]}
	go func() {
		if req, err := source.locate(ctx, true); err == nil { // the copy will meet any failure again
			source.warmUp(ctx, req)
		}
	}()
}

// needsConnections reports whether a blob is read in so many ranges that it is worth connecting ahead.
func (c *Client) needsConnections(blob v1.Descriptor) bool {
	return blob.Size/rangeSize >= minDownloads && c.options.MaxConnections == 0
}

// warmUp opens the connections for a blob's ranges, each with a request for one byte.
// The later ranges themselves must wait for the first, which shows whether the host serves ranges at all.
func (s *blobSource) warmUp(ctx context.Context, first request) {
	if !s.client.needsConnections(s.blob) || memo.At(&s.client.servers, first.url.Host).warmedUp.Swap(true) {
		return
	}
	for range defaultDownloads - 1 {
		req := first
		req.priority = normalPriority
		req.header = http.Header{"Range": {"bytes=0-0"}}
		go func() {
			if resp, err := s.client.send(ctx, req); err == nil { // the ranges will meet any failure again
				discard(resp)
			}
		}()
	}
}
