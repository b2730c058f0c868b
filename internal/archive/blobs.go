package archive

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"

	v1 "github.com/opencontainers/image-spec/specs-go/v1"

	"golang.org/x/sync/errgroup"

	"github.com/pinmirror/pinmirror/internal/concurrent/memo"
	"github.com/pinmirror/pinmirror/internal/signing"
	"github.com/pinmirror/pinmirror/resolve/ref"
	"github.com/pinmirror/pinmirror/resolve/registry"
)

// keepInterval is how much of a download a crash can cost.
// Syncing on the way also leaves little to wait for at the end.
const keepInterval = 500 * time.Millisecond

var buffers = sync.Pool{New: func() any { return new([64 << 10]byte) }}

// HasBlob implements [mirror.Source]. A blob that the mirror has counts as held, and is noted as left out.
func (w *Writer) HasBlob(ctx context.Context, _ ref.Repo, blob v1.Descriptor) (bool, error) {
	held, err := w.holds(ctx, blob, w.options.Rehash)
	holder, had := w.options.Have[blob.Digest]
	had = had && blob.MediaType != signing.CosignLayerType // so that a delta's signatures can be checked on their own
	w.mu.Lock()
	defer w.mu.Unlock()
	if held {
		delete(w.contents.Base, blob.Digest)
	} else if had && err == nil {
		w.contents.Base[blob.Digest] = holder
		held = true
	}
	return held, err
}

func (w *Writer) holds(ctx context.Context, blob v1.Descriptor, rehash bool) (bool, error) {
	held, err := w.Archive.HasBlob(ctx, ref.Repo{}, blob)
	if !held || !rehash {
		return held, err
	}
	if err := w.hashing.Enter(ctx, 0); err != nil {
		return false, err
	}
	defer w.hashing.Leave()
	if w.verified.Get(blob.Digest) {
		return true, nil
	}
	body, err := w.OpenBlob(ctx, registry.BlobRead{Blob: blob})
	if err != nil {
		return false, err
	}
	defer body.Close()
	if _, err = copyBuffered(io.Discard, registry.Verify(body, blob)); errors.Is(err, registry.ErrCorrupt) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	w.verified.Set(blob.Digest, true)
	return true, nil
}

// copyBuffered is io.Copy with a shared buffer.
func copyBuffered(to io.Writer, from io.Reader) (int64, error) {
	buffer := buffers.Get().(*[64 << 10]byte)
	defer buffers.Put(buffer)
	return io.CopyBuffer(struct{ io.Writer }{to}, from, buffer[:])
}

// PutBlob implements [mirror.Store]. It goes on with what an earlier run left of the blob.
func (w *Writer) PutBlob(ctx context.Context, write registry.BlobWrite) error {
	return w.put(ctx, w.options.Rehash, write)
}

func (w *Writer) put(ctx context.Context, rehash bool, write registry.BlobWrite) error {
	name, err := blobName(write.Blob.Digest)
	if err != nil {
		return err
	}
	blobLock := memo.At(&w.writing, write.Blob.Digest)
	blobLock.Lock()
	defer blobLock.Unlock()
	if held, err := w.holds(ctx, write.Blob, rehash); held || err != nil {
		return err
	}
	if err := w.drafts.Enter(ctx, 0); err != nil {
		return err
	}
	defer w.drafts.Leave()
	if err := cmp.Or(w.Stopped(), w.begin()); err != nil {
		return w.stopFor(err)
	}
	d, err := w.files.draft(name, write.Blob.Size)
	if err != nil {
		return w.stopFor(err)
	}
	defer d.Close()
	resumed := d.held() > 0
	if err = fill(ctx, d, write); resumed && errors.Is(err, registry.ErrCorrupt) {
		err = fill(ctx, d, write) // the damage may be in the bytes that a power cut left
	}
	if err == nil {
		err = d.commit()
	}
	if err != nil {
		return w.stopFor(err)
	}
	w.verified.Set(write.Blob.Digest, true)
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.contents.Base, write.Blob.Digest)
	return nil
}

// fill completes a draft, and rewinds it if the bytes are not the blob's.
func fill(ctx context.Context, d draft, write registry.BlobWrite) error {
	blob := write.Blob
	verifier := blob.Digest.Verifier()
	at := &draftWriter{draft: d}
	had, err := copyBuffered(verifier, interruptible{ctx, io.NopCloser(io.NewSectionReader(d, 0, d.held()))})
	at.Store(had)
	if err != nil {
		return err
	}
	if had < blob.Size {
		body, err := write.Open(ctx, had)
		if err != nil {
			return err
		}
		defer body.Close()
		copied := make(chan struct{})
		var syncing errgroup.Group
		syncing.Go(func() error { return at.syncUntil(copied) })
		_, err = copyBuffered(io.MultiWriter(verifier, at), io.LimitReader(body, blob.Size-had))
		close(copied)
		if err := cmp.Or(err, syncing.Wait()); err != nil {
			_ = d.keep(at.Load()) // only so that the next run need not download these bytes again
			return err
		}
	}
	if at.Load() != blob.Size || !verifier.Verified() {
		return cmp.Or(d.rewind(), fmt.Errorf("blob %s: %w", blob.Digest, registry.ErrCorrupt))
	}
	return nil
}

// draftWriter writes to a draft in order.
type draftWriter struct {
	atomic.Int64
	draft draft
}

func (p *draftWriter) Write(data []byte) (int, error) {
	n, err := p.draft.WriteAt(data, p.Load())
	p.Add(int64(n))
	return n, err
}

// syncUntil syncs what has been written at intervals, until stop is closed or a sync fails.
func (p *draftWriter) syncUntil(stop <-chan struct{}) (err error) {
	for kept := p.Load(); err == nil; {
		select {
		case <-stop:
			return nil
		case <-time.After(keepInterval):
		}
		if now := p.Load(); now > kept {
			kept = now
			err = p.draft.keep(now)
		}
	}
	return err
}
