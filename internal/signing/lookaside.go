package signing

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/opencontainers/go-digest"
	v1 "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/pinmirror/pinmirror/internal/concurrent/memo"
	"github.com/pinmirror/pinmirror/internal/concurrent/parallel"
	"github.com/pinmirror/pinmirror/internal/signing/simple"
	"github.com/pinmirror/pinmirror/mirror"
	"github.com/pinmirror/pinmirror/resolve/ref"
	"github.com/pinmirror/pinmirror/resolve/registry"
)

const (
	// maxSignatures is as many as a node reads of one manifest.
	maxSignatures = 128
	// signaturesInFlight is about as many as Red Hat has: one for each tag and each name of its registry.
	signaturesInFlight = 8
)

// Lookaside is a source in which the signatures on a lookaside server are an attachment of their manifest.
// A copy, an archive and a deletion then treat them as they do any signature.
type Lookaside struct {
	mirror.Source
	Servers Servers
	// Web returns the client for the servers. It is called only if one is needed.
	Web func() (*registry.Client, error)

	attachments memo.Map[ref.Ref, registry.Manifest] // by subject
	blobs       memo.Table[digest.Digest, []byte]
	answered    memo.Table[*url.URL, bool]
	unreachable memo.Table[*url.URL, error]
}

// Unreachable says which of Red Hat's servers gave no answer at all. Their images were copied without their signatures,
// since many networks let only the registry through. Any other failure of a server fails its image.
func (l *Lookaside) Unreachable() (errs []error) {
	for _, host := range slices.Sorted(maps.Keys(redHatServers)) {
		if err := l.unreachable.Get(redHatServers[host]); err != nil {
			errs = append(errs, err)
		}
	}
	return errs
}

// Digest implements [mirror.Source].
func (l *Lookaside) Digest(ctx context.Context, r ref.Ref) (digest.Digest, error) {
	if _, isOurs := lookasideSubject(r); !isOurs {
		return l.Source.Digest(ctx, r)
	}
	m, err := l.Manifest(ctx, r)
	return m.Digest, err
}

// Manifest implements [mirror.Source].
func (l *Lookaside) Manifest(ctx context.Context, r ref.Ref) (registry.Manifest, error) {
	subject, isOurs := lookasideSubject(r)
	if !isOurs {
		return l.Source.Manifest(ctx, r)
	}
	server, named := l.Servers.of(subject)
	if server == nil {
		return registry.Manifest{}, registry.ErrNotFound
	}
	return l.attachments.Do(subject, func() (registry.Manifest, error) {
		if l.unreachable.Get(server) == nil {
			m, err := l.attachment(ctx, server, subject)
			if named || l.answered.Get(server) || ctx.Err() != nil {
				return m, err
			}
			l.unreachable.Set(server, err)
		}
		// A mirror that stands in for the registry has the attachment, if pinmirror has filled it.
		if _, err := l.Source.Digest(ctx, r); err != nil {
			return registry.Manifest{}, err
		}
		return l.Source.Manifest(ctx, r)
	})
}

func lookasideSubject(r ref.Ref) (ref.Ref, bool) {
	name, isLookaside := strings.CutSuffix(r.Tag, mirror.LookasideSuffix)
	subject := digest.Digest(strings.Replace(name, "-", ":", 1))
	return r.Repo.At(subject), isLookaside && !r.Pinned() && subject.Validate() == nil
}

func (l *Lookaside) attachment(ctx context.Context, server *url.URL, subject ref.Ref) (registry.Manifest, error) {
	signatures, err := l.signatures(ctx, server.JoinPath(LookasidePath(subject)))
	if err != nil {
		return registry.Manifest{}, fmt.Errorf("reading the lookaside server %s: %w", server.Redacted(), err)
	}
	l.answered.Set(server, true)
	if len(signatures) == 0 {
		return registry.Manifest{}, registry.ErrNotFound
	}
	m, config, err := packLookaside(signatures)
	l.blobs.Set(digest.FromBytes(config), config)
	l.blobs.Set(digest.FromBytes(emptyTar), emptyTar)
	return m, err
}

// signatures reads the files of a folder up to the first that is absent. A manifest with none costs one request.
func (l *Lookaside) signatures(ctx context.Context, folder *url.URL) (all [][]byte, err error) {
	type answer struct {
		signature []byte
		err       error
	}
	for batch := 1; len(all) <= maxSignatures; batch = signaturesInFlight {
		var files []*url.URL
		for i := range batch {
			files = append(files, folder.JoinPath(LookasideFile(len(all)+i)))
		}
		for _, a := range parallel.Map(batch, files, func(file *url.URL) answer {
			signature, err := l.read(ctx, file)
			return answer{signature, err}
		}) {
			if a.err != nil || len(a.signature) == 0 {
				return all, a.err
			}
			all = append(all, a.signature)
		}
	}
	return nil, fmt.Errorf("it has more than %d signatures for one manifest", maxSignatures)
}

// read returns nothing for a file that is absent.
func (l *Lookaside) read(ctx context.Context, file *url.URL) (data []byte, err error) {
	if file.Scheme == "file" {
		data, err = readFileUpTo(filepath.FromSlash(file.Path), simple.MaxSize)
	} else {
		data, err = l.download(ctx, file)
	}
	if errors.Is(err, registry.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	// The first byte of an OpenPGP packet has its high bit set. A proxy's page does not.
	if err == nil && (len(data) == 0 || data[0] < 0x80) {
		return nil, errors.New("it answers with something that is not an OpenPGP signature")
	}
	return data, err
}

func (l *Lookaside) download(ctx context.Context, file *url.URL) ([]byte, error) {
	client, err := l.Web()
	if err != nil {
		return nil, err
	}
	return client.Download(ctx, file, simple.MaxSize)
}

// HasBlob implements [mirror.Source].
func (l *Lookaside) HasBlob(ctx context.Context, repo ref.Repo, blob v1.Descriptor) (bool, error) {
	if l.blobs.Get(blob.Digest) != nil {
		return true, nil
	}
	return l.Source.HasBlob(ctx, repo, blob)
}

// OpenBlob implements [mirror.Source].
func (l *Lookaside) OpenBlob(ctx context.Context, read registry.BlobRead) (io.ReadCloser, error) {
	if data := l.blobs.Get(read.Blob.Digest); data != nil {
		return openBytes(data)(ctx, read.Offset)
	}
	return l.Source.OpenBlob(ctx, read)
}

func openBytes(data []byte) func(context.Context, int64) (io.ReadCloser, error) {
	return func(_ context.Context, offset int64) (io.ReadCloser, error) {
		return io.NopCloser(bytes.NewReader(data[min(offset, int64(len(data))):])), nil
	}
}
