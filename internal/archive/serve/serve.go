// Package serve offers an archive as a read-only registry.
package serve

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/opencontainers/go-digest"
	v1 "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/pinmirror/pinmirror/internal/archive"
	"github.com/pinmirror/pinmirror/mirror"
	"github.com/pinmirror/pinmirror/resolve/ref"
	"github.com/pinmirror/pinmirror/resolve/registry"
)

// route splits a path into a repository, a kind of request, and what is asked for.
var route = regexp.MustCompile(`^/v2/(.+)/(manifests|blobs|referrers|tags)/([^/]+)$`)

// Registry is the pull side of the distribution specification, over an archive.
type Registry struct {
	// Failed, if set, is told of each request that the archive should have served and could not.
	Failed func(error)

	archive *archive.Archive
	repos   map[string][]ref.Repo // by their paths here, which several may share
	pulled  map[ref.Ref]bool      // tags
}

// New returns a registry in which each repository has the path that mapping gives it.
func New(saved *archive.Archive, mapping mirror.Mapping) (*Registry, error) {
	r := &Registry{archive: saved, repos: map[string][]ref.Repo{}, pulled: map[ref.Ref]bool{}}
	for _, repo := range saved.Repositories() {
		path := mapping.Repo(repo).Path
		r.repos[path] = append(r.repos[path], repo)
	}
	for _, image := range saved.Lock.Images {
		if image.ByTag {
			r.pulled[image.Ref.ByTag()] = true
		}
	}
	return r, errors.Join(mapping.Check(saved.Repositories()), mapping.CheckTags(saved.Lock.Images))
}

// holder returns the repository at a path that has a tag or a digest. A tag that is pulled comes first.
func (r *Registry) holder(ctx context.Context, path, name string) ref.Repo {
	holder := r.repos[path][0]
	for _, repo := range r.repos[path][1:] {
		at := repo.Tagged(name)
		if d, err := digest.Parse(name); err == nil {
			at = repo.At(d)
		}
		if _, err := r.archive.Digest(ctx, at); err == nil && !r.pulled[holder.Tagged(name)] {
			holder = repo
		}
	}
	return holder
}

func (r *Registry) tags(path string) []string {
	tags := []string{}
	for _, repo := range r.repos[path] {
		tags = append(tags, r.archive.TagsOf(repo)...)
	}
	slices.Sort(tags)
	return slices.Compact(tags)
}

func (r *Registry) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	w.Header().Set("Docker-Distribution-API-Version", "registry/2.0")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	parts := route.FindStringSubmatch(req.URL.Path)
	switch {
	case req.Method != http.MethodGet && req.Method != http.MethodHead:
		w.Header().Set("Allow", "GET, HEAD")
		refuse(w, http.StatusMethodNotAllowed, "UNSUPPORTED", "this registry is read-only")
	case strings.TrimSuffix(req.URL.Path, "/") == "/v2":
		sendJSON(w, http.StatusOK, "application/json", struct{}{})
	case req.URL.Path == "/v2/_catalog":
		sendJSON(w, http.StatusOK, "application/json", map[string]any{
			"repositories": page(w, req, slices.Sorted(maps.Keys(r.repos))),
		})
	case lookasideRoute.MatchString(req.URL.Path):
		r.serveLookaside(w, req)
	case parts == nil:
		refuse(w, http.StatusNotFound, "UNSUPPORTED", "a registry's paths start with /v2/")
	default:
		r.serveRepo(w, req, parts[1], parts[2], parts[3])
	}
}

func (r *Registry) serveRepo(w http.ResponseWriter, req *http.Request, path, kind, name string) {
	if len(r.repos[path]) == 0 {
		refuse(w, http.StatusNotFound, "NAME_UNKNOWN", "the archive has no such repository; /v2/_catalog lists those that it has")
		return
	}
	repo := r.holder(req.Context(), path, name)
	d, invalid := digest.Parse(name)
	var err error
	switch {
	case kind == "tags":
		tags := page(w, req, r.tags(path))
		sendJSON(w, http.StatusOK, "application/json", map[string]any{"name": path, "tags": tags})
	case kind == "manifests" && invalid != nil:
		err = r.manifest(w, req, repo.Tagged(name))
	case invalid != nil:
		refuse(w, http.StatusBadRequest, "DIGEST_INVALID", invalid.Error())
	case kind == "manifests":
		err = r.manifest(w, req, repo.At(d))
	case kind == "blobs":
		err = r.blob(w, req, d)
	default:
		err = r.referrers(w, req, repo.At(d))
	}
	if err != nil {
		r.fail(w, fmt.Errorf("serving %s of %s: %w", name, repo, err))
	}
}

func (r *Registry) fail(w http.ResponseWriter, err error) {
	refuse(w, http.StatusInternalServerError, "UNKNOWN", "the archive is damaged, or cannot be read")
	if r.Failed != nil {
		r.Failed(err)
	}
}

func (r *Registry) manifest(w http.ResponseWriter, req *http.Request, at ref.Ref) error {
	m, err := r.archive.Manifest(req.Context(), at)
	if errors.Is(err, registry.ErrNotFound) {
		refuse(w, http.StatusNotFound, "MANIFEST_UNKNOWN", "the archive has no such manifest")
		return nil
	}
	if err == nil {
		sendContent(w, req, m.MediaType, m.Digest, bytes.NewReader(m.Bytes))
	}
	return err
}

func (r *Registry) blob(w http.ResponseWriter, req *http.Request, d digest.Digest) error {
	file, err := r.archive.Blob(d)
	switch {
	case err == nil:
		defer file.Close()
		sendContent(w, req, "application/octet-stream", d, file)
	case !errors.Is(err, registry.ErrNotFound):
		return err
	case r.archive.LeavesOut(d):
		refuse(w, http.StatusNotFound, "BLOB_UNKNOWN",
			"this blob was left out of the archive, because the mirror already had it")
	default:
		refuse(w, http.StatusNotFound, "BLOB_UNKNOWN", "the archive has no such blob")
	}
	return nil
}

func (r *Registry) referrers(w http.ResponseWriter, req *http.Request, subject ref.Ref) error {
	referrers, err := r.archive.Referrers(req.Context(), subject)
	if err != nil {
		return err
	}
	if wanted := req.URL.Query().Get("artifactType"); wanted != "" {
		referrers = slices.DeleteFunc(referrers, func(d v1.Descriptor) bool { return d.ArtifactType != wanted })
		w.Header().Set("OCI-Filters-Applied", "artifactType")
	}
	index, err := registry.NewIndex(referrers)
	if err == nil {
		sendJSON(w, http.StatusOK, index.MediaType, json.RawMessage(index.Bytes))
	}
	return err
}

// page returns the part of a sorted list that n and last ask for, and links to the rest.
func page(w http.ResponseWriter, req *http.Request, all []string) []string {
	query := req.URL.Query()
	rest := slices.DeleteFunc(append([]string{}, all...), func(name string) bool { return name <= query.Get("last") })
	n, err := strconv.Atoi(query.Get("n"))
	if err != nil || n < 0 || n >= len(rest) {
		return rest
	}
	if n > 0 {
		next := url.URL{Path: req.URL.Path, RawQuery: url.Values{"n": {strconv.Itoa(n)}, "last": {rest[n-1]}}.Encode()}
		w.Header().Set("Link", fmt.Sprintf(`<%s>; rel="next"`, &next))
	}
	return rest[:n]
}

func sendContent(w http.ResponseWriter, req *http.Request, mediaType string, d digest.Digest, content io.ReadSeeker) {
	w.Header().Set("Content-Type", mediaType)
	w.Header().Set("Docker-Content-Digest", d.String())
	w.Header().Set("ETag", strconv.Quote(d.String()))
	http.ServeContent(w, req, "", time.Time{}, content)
}

func sendJSON(w http.ResponseWriter, status int, mediaType string, body any) {
	w.Header().Set("Content-Type", mediaType)
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // only a client that has left can fail it
}

func refuse(w http.ResponseWriter, status int, code, message string) {
	sendJSON(w, status, "application/json", map[string]any{
		"errors": []map[string]string{{"code": code, "message": message}},
	})
}
