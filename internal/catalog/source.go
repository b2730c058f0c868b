package catalog

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/pinmirror/pinmirror/internal/catalog/fbc"
	"github.com/pinmirror/pinmirror/internal/catalog/layers"
	"github.com/pinmirror/pinmirror/internal/files/text"
	"github.com/pinmirror/pinmirror/resolve/ref"
)

// The labels of a catalog image that say where its files are, or its SQLite database.
const (
	configsLabel  = "operators.operatorframework.io.index.configs.v1"
	databaseLabel = "operators.operatorframework.io.index.database.v1"
)

// maxCatalogSize bounds an unpacked catalog image, with its base and its cache.
const maxCatalogSize = 32 << 30

// Source is a catalog that has been read.
type Source struct {
	*fbc.Catalog
	// Repo is that of its image, or a name at [layers.LocalHost].
	Repo ref.Repo

	// Both are nil for a folder.
	image *layers.Image
	tree  *layers.Tree
}

// Open reads a catalog from an OCI layout, a folder, a file or an image.
// A path that exists is never taken for an image.
func Open(ctx context.Context, store *layers.Store, name string) (*Source, error) {
	s := &Source{}
	files, err := s.files(ctx, store, name)
	if err != nil {
		return nil, err
	}
	return s, s.read(ctx, store, name, files)
}

// openCatalogImage is [Open] for an image that the inputs name. It never looks at a path.
func openCatalogImage(ctx context.Context, store *layers.Store, image ref.Ref) (*Source, error) {
	opened, err := store.Open(ctx, image)
	if err != nil {
		return nil, err
	}
	s := &Source{image: opened}
	name := SourceOfImage(image).String()
	files, err := s.imageFiles(ctx, name)
	if err != nil {
		return nil, err
	}
	return s, s.read(ctx, store, name, files)
}

func (s *Source) read(ctx context.Context, store *layers.Store, name string, files []fbc.File) (err error) {
	for i := range files {
		if files[i].Path, err = inUTF8(store, files[i].Path, name); err != nil {
			return err
		}
	}
	s.Catalog, err = fbc.Read(ctx, files)
	return err
}

func (s *Source) files(ctx context.Context, store *layers.Store, name string) ([]fbc.File, error) {
	path, isLayout := strings.CutPrefix(name, "oci://")
	if !isLayout {
		path, isLayout = strings.CutPrefix(name, "oci:")
	}
	info, err := os.Stat(path)
	s.Repo = ref.Repo{Host: layers.LocalHost, Path: localName(path)}
	switch {
	case err != nil && (isLayout || !namesImage(name)):
		return nil, fmt.Errorf("%w; an image is written with its registry, as in quay.io/operatorhubio/catalog:latest",
			errors.Unwrap(err))
	case err != nil:
		s.image, err = openImage(ctx, store, strings.TrimPrefix(name, "docker://"))
	case isLayout || layers.IsLayout(path):
		s.image, err = store.OpenLayout(ctx, path, s.Repo.Path)
	case info.IsDir():
		return folderFiles(path)
	default:
		return oneFile(store, path, info)
	}
	if err != nil {
		return nil, err
	}
	return s.imageFiles(ctx, name)
}

// SourceOf returns the repository of a catalog as [Open] takes it, with its tag or else its digest.
func SourceOf(name string) ref.Ref {
	path := strings.TrimPrefix(strings.TrimPrefix(name, "oci://"), "oci:")
	_, notOnDisk := os.Stat(path)
	image, invalid := ref.Parse(strings.TrimPrefix(name, "docker://"))
	if notOnDisk == nil || invalid != nil || !namesImage(name) {
		return ref.Ref{Repo: ref.Repo{Host: layers.LocalHost, Path: localName(path)}}
	}
	return SourceOfImage(image)
}

// SourceOfImage is [SourceOf] for an image.
func SourceOfImage(image ref.Ref) ref.Ref {
	if image.Tag == "" && image.Pinned() {
		return image
	}
	return image.ByTag()
}

// namesImage keeps a mistyped folder from being looked up on Docker Hub.
func namesImage(name string) bool {
	name = strings.TrimPrefix(name, "docker://")
	return ref.HasHost(name) && !strings.HasPrefix(name, ".")
}

var notInName = regexp.MustCompile(`[^a-z0-9]+`)

// localName returns a name for a catalog on disk that does not depend on its path.
func localName(path string) string {
	absolute, _ := filepath.Abs(path)
	return dnsLabel(filepath.Base(absolute))
}

// dnsLabel turns text into a valid name for a repository and a Service.
func dnsLabel(text string) string {
	const longest = 63
	text = strings.Trim(notInName.ReplaceAllString(strings.ToLower(text), "-"), "-")
	if text == "" || text[0] < 'a' {
		text = "catalog-" + text
	}
	return strings.TrimRight(text[:min(len(text), longest)], "-")
}

func openImage(ctx context.Context, store *layers.Store, name string) (*layers.Image, error) {
	r, err := ref.Parse(name)
	if err == nil && !r.Pinned() {
		r.Digest, err = store.Digest(ctx, r.ByTag())
	}
	if err != nil {
		return nil, err
	}
	return store.Open(ctx, r)
}

func sqliteError(name string) error {
	return fmt.Errorf("it is a SQLite catalog: convert it with 'opm migrate %s ./catalog', "+
		"and give that folder as the catalog", name)
}

func (s *Source) imageFiles(ctx context.Context, name string) ([]fbc.File, error) {
	labels := s.image.Config.Labels
	s.Repo = s.image.Ref.Repo
	switch {
	case layers.Clean(labels[configsLabel]) != "":
	case labels[databaseLabel] != "":
		return nil, sqliteError(name)
	default:
		return nil, fmt.Errorf("it is not a catalog: the image has no label %s", configsLabel)
	}
	tree, err := s.image.Extract(ctx, layers.Extraction{
		Dir: labels[configsLabel], Drop: cacheDirs(s.image.Config), Limit: maxCatalogSize,
	})
	if err != nil {
		return nil, err
	}
	var files []fbc.File
	for name, path := range tree.Files {
		files = append(files, fbc.File{Name: name, Path: path})
	}
	s.tree = tree
	return fbc.WithoutIgnored(files)
}

func folderFiles(dir string) (files []fbc.File, _ error) {
	err := fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && entry.Name() == ".git":
			return fs.SkipDir
		case entry.Type().IsRegular() || entry.Type()&fs.ModeSymlink != 0:
			files = append(files, fbc.File{Name: name, Path: filepath.Join(dir, name)})
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return fbc.WithoutIgnored(files)
}

// oneFile keeps a copy of a pipe, since the chosen objects are read twice.
func oneFile(store *layers.Store, path string, info fs.FileInfo) ([]fbc.File, error) {
	one := []fbc.File{{Name: filepath.Base(path), Path: path}}
	if info.Mode().IsRegular() {
		return one, nil
	}
	pipe, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer pipe.Close()
	one[0].Path, err = store.SaveTemp(io.LimitReader(pipe, maxCatalogSize))
	return one, err
}

// inUTF8 returns the path of a file, or of a copy in UTF-8 if it has a byte order mark.
func inUTF8(store *layers.Store, path, catalog string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	start := make([]byte, 16)
	if _, err := file.ReadAt(start, 0); err != nil && !errors.Is(err, io.EOF) {
		return "", err
	}
	if bytes.HasPrefix(start, []byte("SQLite format 3")) {
		return "", sqliteError(catalog)
	}
	if text.EncodingOf(start) == nil {
		return path, nil
	}
	return store.SaveTemp(text.NewReader(file))
}
