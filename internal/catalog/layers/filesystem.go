package layers

import (
	"archive/tar"
	"bufio"
	"context"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"strings"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
)

const (
	// maxLinks is the kernel's own limit on the symbolic links in one path.
	maxLinks = 40
	// maxKeptNames bounds the bytes of the paths that are kept of one image.
	maxKeptNames   = 32 << 20
	layersInFlight = 8
	// maxPath is the kernel's own limit.
	maxPath   = 4096
	magicSize = 4
)

// Filter chooses a file by its path, its size and its first bytes.
type Filter func(name string, size int64, magic string) bool

// FileSystem is the chosen files of an image and its symbolic links, as a container would see them.
type FileSystem struct {
	// Files holds the temporary file of each path.
	Files map[string]string

	links     map[string]string
	deleted   map[string]bool // for a layer: what it hides of those below
	folders   map[string]bool // for a layer
	temporary []string
}

func newFileSystem() *FileSystem {
	return &FileSystem{
		Files: map[string]string{}, links: map[string]string{}, deleted: map[string]bool{}, folders: map[string]bool{},
	}
}

// Remove deletes the temporary files.
func (f *FileSystem) Remove() {
	for _, file := range f.temporary {
		_ = os.Remove(file) // Store.Close removes what stays
	}
}

// Resolve returns the path of the file that a path leads to, or "" if that is not among Files.
func (f *FileSystem) Resolve(name string) string {
	resolved, rest := "", strings.Split(name, "/")
	for links := 0; len(rest) > 0 && links <= maxLinks; {
		next := Clean(path.Join(resolved, rest[0]))
		rest = rest[1:]
		target, isLink := f.links[next]
		if !isLink {
			resolved = next
			continue
		}
		links++
		if path.IsAbs(target) {
			resolved = ""
		}
		rest = append(strings.Split(target, "/"), rest...)
	}
	if len(rest) > 0 || f.Files[resolved] == "" {
		return ""
	}
	return resolved
}

// Unpack takes the files that a filter chooses. A layer that is not a tar archive counts as far as it can be read.
func (d *Download) Unpack(ctx context.Context, keep Filter) (*FileSystem, error) {
	u := &unpacker{Download: d, keep: keep}
	all := make([]*FileSystem, len(d.layers))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(layersInFlight)
	for n, layer := range d.layers {
		all[n] = newFileSystem()
		group.Go(func() error { return u.unpack(ctx, layer.file, all[n]) })
	}
	err := group.Wait()
	merged := newFileSystem()
	for _, layer := range all {
		merged.apply(layer)
	}
	if err != nil {
		merged.Remove()
		return nil, err
	}
	return merged, nil
}

func (f *FileSystem) apply(layer *FileSystem) {
	isHidden := func(name, _ string) bool {
		for dir := name; dir != "."; dir = path.Dir(dir) {
			if layer.deleted[dir] {
				return true
			}
		}
		return layer.deleted[""] || layer.folders[name] || layer.Files[name] != "" || layer.links[name] != ""
	}
	maps.DeleteFunc(f.Files, isHidden)
	maps.DeleteFunc(f.links, isHidden)
	maps.Copy(f.Files, layer.Files)
	maps.Copy(f.links, layer.links)
	f.temporary = append(f.temporary, layer.temporary...)
}

type unpacker struct {
	*Download
	keep        Filter
	size, names atomic.Int64
}

func (u *unpacker) unpack(ctx context.Context, name string, layer *FileSystem) error {
	file, err := os.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	buffer := bufio.NewReader(nil)
	err = walkLayer(ctx, file, u.limit, &u.size, func(header *tar.Header, content io.Reader) error {
		buffer.Reset(content)
		return u.take(layer, header, buffer)
	})
	if _, ofDisk := errors.AsType[*fs.PathError](err); ofDisk || errors.Is(err, ErrTooLarge) {
		return err
	}
	return ctx.Err()
}

func (u *unpacker) take(layer *FileSystem, header *tar.Header, content *bufio.Reader) error {
	name, deletes := entryName(header)
	magic, _ := content.Peek(magicSize) // a file may be shorter
	switch {
	case len(name) > maxPath || len(header.Linkname) > maxPath:
		return nil
	case deletes:
		layer.deleted[name] = true
	case header.Typeflag == tar.TypeDir && strings.Count(name, "/") < 3: // deeper ones seldom replace a link
		layer.folders[name] = true
	case header.Typeflag == tar.TypeSymlink:
		layer.links[name] = header.Linkname
	case header.Typeflag == tar.TypeLink && layer.Files[Clean(header.Linkname)] != "":
		layer.Files[name] = layer.Files[Clean(header.Linkname)]
	case header.Typeflag == tar.TypeReg && u.keep(name, header.Size, string(magic)):
		file, err := u.store.SaveTemp(content)
		if err != nil {
			return err
		}
		layer.Files[name] = file
		layer.temporary = append(layer.temporary, file)
	default:
		return nil
	}
	const entrySize = 128
	if u.names.Add(int64(entrySize+len(name)+len(header.Linkname))) > maxKeptNames {
		return tooLarge(u.limit)
	}
	return nil
}
