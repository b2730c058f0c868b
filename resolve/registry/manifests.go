package registry

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/opencontainers/go-digest"

	"github.com/pinmirror/pinmirror/resolve/ref"
)

// Without every type in Accept, a registry converts a manifest or picks one platform of an index.
var acceptManifests = strings.Join(manifestTypes, ", ")

func (c *Client) manifestRequest(method string, r ref.Ref) request {
	req := c.newRequest(method, r.Repo, "manifests", r.Identifier())
	req.header.Set("Accept", acceptManifests)
	if method == http.MethodGet {
		req.priority = highPriority
	}
	return req
}

// Digest returns the digest of the manifest that r names, or [ErrNotFound]. It asks
// with HEAD, which costs no Docker Hub quota, and with GET where that does not tell, or [Client.ExpectCopy] says so.
func (c *Client) Digest(ctx context.Context, r ref.Ref) (digest.Digest, error) {
	return routed(ctx, c, r, func(at ref.Ref) (digest.Digest, error) {
		ask := c.headManifest
		if c.mayReadEarly(r) {
			ask = c.readEarly
		}
		a, err := ask(ctx, at)
		if err == nil && a.digest() != "" {
			return cmp.Or(at.Digest, a.digest()), nil
		}
		if err != nil && !refusedWith(err, refusesHead) {
			return "", err
		}
		m, err := c.manifest(ctx, at)
		return m.Digest, err
	})
}

func (c *Client) headManifest(ctx context.Context, r ref.Ref) (response, error) {
	a, err := c.call(ctx, c.manifestRequest(http.MethodHead, r), 0)
	return a, c.checkExistence(ctx, r, err)
}

func refusesHead(e *Error) bool {
	return slices.Contains([]int{http.StatusBadRequest, http.StatusMethodNotAllowed, http.StatusNotImplemented}, e.Status)
}

// Manifest returns the manifest that r names, checked against its digest, or [ErrNotFound].
func (c *Client) Manifest(ctx context.Context, r ref.Ref) (Manifest, error) {
	return routed(ctx, c, r, func(at ref.Ref) (Manifest, error) {
		m, err := c.manifest(ctx, at)
		if err == nil {
			c.connectEarly(ctx, at.Repo, m)
		}
		return m, err
	})
}

func (c *Client) manifest(ctx context.Context, r ref.Ref) (Manifest, error) {
	if m := c.early.manifests.Get(r); m.Bytes != nil {
		return m, nil
	}
	m, err := retry(ctx, c, func() (Manifest, error) {
		a, err := c.fetch(ctx, c.manifestRequest(http.MethodGet, r), MaxManifestSize)
		if err != nil {
			return Manifest{}, err
		}
		m, err := a.manifest(r)
		switch {
		case errors.Is(err, ErrCorrupt):
			return m, limitedRetryError{err}
		case err != nil:
			return m, permanentError{err}
		}
		return m, nil
	})
	return m, c.checkExistence(ctx, r, err)
}

func (a response) manifest(asked ref.Ref) (Manifest, error) {
	return ParseManifest(a.body, mediaTypeOf(a.header), cmp.Or(asked.Digest, a.digest()))
}

// digest returns the digest that the registry states, or "" if it states no valid one.
func (a response) digest() digest.Digest {
	if d, err := digest.Parse(a.header.Get("Docker-Content-Digest")); err == nil {
		return d
	}
	return ""
}

func mediaTypeOf(header http.Header) string {
	mediaType, _, _ := strings.Cut(header.Get("Content-Type"), ";")
	return strings.TrimSpace(mediaType)
}

// PutManifest stores m under the digest of r or, if it has none, under its tag.
// The error is [ErrIncomplete] if the registry lacks something that m names.
func (c *Client) PutManifest(ctx context.Context, r ref.Ref, m Manifest) error {
	req := c.newRequest(http.MethodPut, r.Repo, "manifests", r.Identifier())
	req.header.Set("Content-Type", m.MediaType)
	req.body = m.Bytes
	a, err := c.call(ctx, req, MaxManifestSize)
	// An earlier try may have arrived though its answer did not, and an immutable tag refuses even the same content.
	if refusedWith(err, (*Error).immutable) {
		if held, _ := c.Digest(ctx, r); held == m.Digest {
			return nil
		}
	}
	if err != nil {
		return err
	}
	if stored := a.digest(); stored != "" && stored != stored.Algorithm().FromBytes(m.Bytes) {
		return errors.New(r.Repo.Host + " changed the manifest, so that its digest is now " + stored.String())
	}
	return nil
}
