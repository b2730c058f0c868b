package layers

import (
	"archive/tar"
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/opencontainers/go-digest"
	v1 "github.com/opencontainers/image-spec/specs-go/v1"
	"golang.org/x/sync/errgroup"
)

// The names by which a layer deletes a file of those below it, and all of a folder.
const (
	whiteout       = ".wh."
	opaqueWhiteout = ".wh..wh..opq"
)

// maxEntries bounds the files that are kept of one layer.
const maxEntries = 1_000_000

// Extraction says which files to take from an image.
type Extraction struct {
	// Dir is the folder to take.
	Dir string
	// Drop are other folders that a derived image does not need.
	Drop []string
	// Limit bounds the bytes of all layers, unpacked.
	Limit int64
	// TopOnly reads only the last layer.
	TopOnly bool

	listOnly bool // keeps no file
}

// Tree is a folder of an image, as a container would see it.
type Tree struct {
	// Files holds the temporary file of each path within the folder.
	Files map[string]string

	what Extraction
	// droppable marks the layers that hold no file outside the folder and those of
	// Drop, by their distance from the top.
	droppable map[int]digest.Digest
}

// Remove deletes the temporary files.
func (t *Tree) Remove() {
	for _, file := range t.Files {
		_ = os.Remove(file) // Store.Close removes what stays
	}
}

// changes are what one layer does to the folder.
type changes struct {
	files   map[string]string // an empty path is a symbolic link
	deleted []string          // files and folders of the layers below
	inside  bool
	outside bool
}

func (c *changes) droppable() bool { return c.inside && !c.outside }

// Extract unpacks one folder of the image.
func (i *Image) Extract(ctx context.Context, what Extraction) (*Tree, error) {
	what.Dir = Clean(what.Dir)
	layers := i.read.Blobs[1:]
	if what.TopOnly {
		layers = layers[max(len(layers)-1, 0):]
	}
	all := make([]*changes, len(layers))
	size := new(atomic.Int64)
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(8)
	for n, layer := range layers {
		group.Go(func() (err error) {
			if all[n], err = i.extractLayer(ctx, layer, what, size); err != nil {
				return fmt.Errorf("reading layer %.19s: %w", layer.Digest, err)
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	files := map[string]string{}
	tree := &Tree{Files: map[string]string{}, what: what, droppable: map[int]digest.Digest{}}
	for n, layer := range all {
		for _, gone := range layer.deleted {
			maps.DeleteFunc(files, func(name, _ string) bool { return within(gone, name) })
		}
		maps.Copy(files, layer.files)
		if layer.droppable() {
			tree.droppable[len(layers)-n] = layers[n].Digest
		}
	}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if files[name] == "" {
			return nil, fmt.Errorf("/%s is a link, which pinmirror does not follow in an image", name)
		}
		tree.Files[strings.TrimPrefix(name, what.Dir+"/")] = files[name]
	}
	return tree, nil
}

// droppableLayers returns the layers of a platform that hold nothing but a tree and the folders to drop with it.
// The platforms of an image are built alike, so it reads only the layers at the positions that were droppable in the tree.
func (i *Image) droppableLayers(ctx context.Context, layers []v1.Descriptor, tree *Tree,
) (droppable []digest.Digest, _ error) {
	if tree == nil {
		return nil, nil
	}
	what := tree.what
	what.listOnly = true
	for n, layer := range layers {
		known, alike := tree.droppable[len(layers)-n]
		if alike && known != layer.Digest {
			held, err := i.extractLayer(ctx, layer, what, new(atomic.Int64))
			if err != nil {
				return nil, fmt.Errorf("reading layer %.19s: %w", layer.Digest, err)
			}
			alike = held.droppable()
		}
		if alike {
			droppable = append(droppable, layer.Digest)
		}
	}
	return droppable, nil
}

func (i *Image) extractLayer(ctx context.Context, layer v1.Descriptor, what Extraction, size *atomic.Int64,
) (*changes, error) {
	if layer.Size > what.Limit {
		return nil, tooLarge(what.Limit)
	}
	blob, err := i.store.fetch(ctx, i.Ref.Repo, layer, i.near)
	if err != nil {
		return nil, err
	}
	file, err := os.Open(blob)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	c := &changes{files: map[string]string{}}
	return c, walkLayer(ctx, file, what.Limit, size, func(header *tar.Header, content io.Reader) error {
		if len(c.files)+len(c.deleted) > maxEntries {
			return tooLarge(what.Limit)
		}
		return c.take(i.store, what, header, content)
	})
}

// walkLayer visits each entry of a layer. It adds their bytes to size, which may not pass limit.
func walkLayer(ctx context.Context, file *os.File, limit int64, size *atomic.Int64,
	visit func(*tar.Header, io.Reader) error,
) error {
	info, err := file.Stat()
	if err != nil {
		return err
	}
	unpacked, err := decompress(bufio.NewReaderSize(file, int(min(info.Size(), 64<<10))))
	if err != nil {
		return err
	}
	defer unpacked.Close()
	archive := tar.NewReader(unpacked)
	for ctx.Err() == nil {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		const headerSize = 512
		if header.Size > limit || size.Add(headerSize+header.Size) > limit {
			return tooLarge(limit)
		}
		if err := visit(header, archive); err != nil {
			return err
		}
	}
	return ctx.Err()
}

// ErrTooLarge is the error for an image that is past a limit.
var ErrTooLarge = errors.New("the image unpacks to more than the limit")

func tooLarge(limit int64) error {
	return fmt.Errorf("%w of %d MiB or %d files", ErrTooLarge, limit>>20, maxEntries)
}

// entryName returns the path that an entry writes or, if it is a whiteout, deletes.
func entryName(header *tar.Header) (name string, deletes bool) {
	name = Clean(header.Name)
	folder, base := path.Split(name)
	deleted, deletes := strings.CutPrefix(base, whiteout)
	switch {
	case base == opaqueWhiteout:
		return Clean(folder), true
	case deletes:
		return folder + deleted, true
	}
	return name, false
}

func (c *changes) take(store *Store, what Extraction, header *tar.Header, content io.Reader) (err error) {
	name, deletes := entryName(header)
	if header.Typeflag == tar.TypeDir && !deletes {
		return nil
	}
	wanted := within(what.Dir, name)
	inside := wanted || slices.ContainsFunc(what.Drop, func(dir string) bool { return within(Clean(dir), name) })
	c.inside = c.inside || inside
	c.outside = c.outside || !inside
	switch {
	case deletes && (wanted || within(name, what.Dir)):
		c.deleted = append(c.deleted, name)
	case deletes || !wanted || what.listOnly:
	case header.Typeflag == tar.TypeReg:
		c.files[name], err = store.SaveTemp(content)
	case header.Typeflag == tar.TypeLink:
		c.files[name] = c.files[Clean(header.Linkname)]
	case header.Typeflag == tar.TypeSymlink:
		c.files[name] = ""
	}
	return err
}

// Clean returns a path in an image as a layer spells it, with no slash at either end.
func Clean(name string) string { return path.Clean("/" + name)[1:] }

func within(dir, name string) bool {
	return dir == "" || name == dir || strings.HasPrefix(name, dir+"/")
}

// decompress goes by the first bytes, as runtimes do, since media types are often wrong.
func decompress(r *bufio.Reader) (io.ReadCloser, error) {
	switch magic, _ := r.Peek(4); {
	case strings.HasPrefix(string(magic), "\x1f\x8b"):
		return gzip.NewReader(r)
	case string(magic) == "\x28\xb5\x2f\xfd":
		decoder, err := zstd.NewReader(r)
		if err != nil {
			return nil, err
		}
		return decoder.IOReadCloser(), nil
	}
	return io.NopCloser(r), nil
}
