package serve

import (
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strconv"

	"github.com/opencontainers/go-digest"

	"github.com/pinmirror/pinmirror/internal/signing"
	"github.com/pinmirror/pinmirror/mirror"
	"github.com/pinmirror/pinmirror/resolve/ref"
	"github.com/pinmirror/pinmirror/resolve/registry"
)

// LookasidePath is where the registry is a lookaside server too.
const LookasidePath = "/signatures"

// lookasideRoute splits a path into a repository, the two parts of a digest, and the number of a signature.
var lookasideRoute = regexp.MustCompile(`^` + LookasidePath + `/(.+)@(\w+)=(\w+)/signature-([1-9]\d{0,3})$`)

func (r *Registry) serveLookaside(w http.ResponseWriter, req *http.Request) {
	parts := lookasideRoute.FindStringSubmatch(req.URL.Path)
	subject := digest.NewDigestFromEncoded(digest.Algorithm(parts[2]), parts[3])
	var signatures [][]byte
	for _, repo := range r.repos[parts[1]] {
		more, err := r.lookasideSignatures(req, repo.At(subject))
		if err != nil {
			r.fail(w, fmt.Errorf("serving the signatures of %s: %w", repo.At(subject), err))
			return
		}
		signatures = append(signatures, more...)
	}
	number, _ := strconv.Atoi(parts[4]) // the route lets only a number through
	if number > len(signatures) {
		refuse(w, http.StatusNotFound, "SIGNATURE_UNKNOWN", "the archive has no such signature")
		return
	}
	w.Header().Set("Content-Type", "application/octet-stream")
	_, _ = w.Write(signatures[number-1]) // only a client that has left can fail it
}

func (r *Registry) lookasideSignatures(req *http.Request, subject ref.Ref) ([][]byte, error) {
	attachment, err := r.archive.Manifest(req.Context(), mirror.AttachmentTag(subject, mirror.LookasideSuffix))
	if errors.Is(err, registry.ErrNotFound) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return signing.UnpackLookaside(attachment)
}
