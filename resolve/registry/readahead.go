package registry

import (
	"cmp"
	"context"
	"io"
	"sync"
)

const (
	// rangeSize trades requests against the bytes that wait for an earlier range.
	rangeSize = 2 << 20
	// readAheadBytes bounds what all downloads of a client hold in memory.
	readAheadBytes = maxDownloads * rangeSize
	pageSize       = 64 << 10
)

type page struct {
	data [pageSize]byte
	size int
}

var pagePool = sync.Pool{New: func() any { return new(page) }}

// part is one range of a blob, which can be read while it still arrives.
type part struct {
	pages chan *page
	err   error // set before pages is closed
}

// rangeReader fetches the ranges of a blob in parallel and returns them in order.
//
// Each blob reserves memory for its ranges in order, and a range that has its
// memory needs nothing from the reader to finish. So readers cannot block each other.
type rangeReader struct {
	client *Client
	cancel context.CancelFunc
	first  *rangeDownload // needs no memory, since it is read as it comes
	parts  chan *part
	failed error // set before parts is closed

	part   *part
	page   *page
	offset int
}

func readAhead(ctx context.Context, source *blobSource, first *rangeDownload) *rangeReader {
	ctx, cancel := context.WithCancel(ctx)
	r := &rangeReader{
		client: source.client, cancel: cancel, first: first, parts: make(chan *part, readAheadBytes/rangeSize),
	}
	go r.schedule(ctx, source, first.end)
	return r
}

func (r *rangeReader) schedule(ctx context.Context, source *blobSource, from int64) {
	defer close(r.parts)
	for ; from < source.blob.Size; from += rangeSize {
		if r.failed = r.client.buffers.Acquire(ctx, rangeSize); r.failed != nil {
			return
		}
		p := &part{pages: make(chan *page, rangeSize/pageSize)}
		go p.fill(source.rangeDownload(ctx, from, min(from+rangeSize, source.blob.Size)))
		r.parts <- p
	}
}

func (p *part) fill(from *rangeDownload) {
	defer close(p.pages)
	defer from.Close()
	for from.next < from.end {
		next := pagePool.Get().(*page)
		if next.size, p.err = io.ReadFull(from, next.data[:min(pageSize, from.end-from.next)]); p.err != nil {
			return
		}
		p.pages <- next
	}
}

func (r *rangeReader) Read(p []byte) (int, error) {
	if r.first.next < r.first.end {
		return r.first.Read(p)
	}
	for r.page == nil {
		if err := r.advance(); err != nil {
			return 0, err
		}
	}
	n := copy(p, r.page.data[r.offset:r.page.size])
	r.offset += n
	if r.offset == r.page.size {
		pagePool.Put(r.page)
		r.page, r.offset = nil, 0
	}
	return n, nil
}

// advance takes the next page of the current part, or moves on to the next part.
func (r *rangeReader) advance() error {
	if r.part == nil {
		if r.part = <-r.parts; r.part == nil {
			return cmp.Or(r.failed, io.EOF)
		}
	}
	if r.page = <-r.part.pages; r.page != nil {
		return nil
	}
	if r.part.err != nil {
		return r.part.err
	}
	r.release()
	return nil
}

func (r *rangeReader) release() {
	for unread := range r.part.pages {
		pagePool.Put(unread)
	}
	r.part = nil
	r.client.buffers.Release(rangeSize)
}

func (r *rangeReader) Close() error {
	r.cancel()
	err := r.first.Close()
	if r.part != nil {
		r.release()
	}
	for r.part = range r.parts {
		r.release()
	}
	return err
}
