package gitops

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/pinmirror/pinmirror/internal/document"
	"github.com/pinmirror/pinmirror/internal/input/helm/chart"
	"github.com/pinmirror/pinmirror/internal/input/helm/render"
)

// File is a file that an object names, in a chart or in the Git repository around that.
type File struct {
	// Git is the zero value for a chart that comes from a chart repository.
	Git Git
	// Chart, if it is set, serves the files below ChartPath, so that a local copy needs no clone.
	Chart *chart.Chart
	// ChartPath and Name are clean paths from the root of the repository.
	ChartPath, Name string
}

// Is reports whether two files are the same.
func (f File) Is(other File) bool { return f.Name == other.Name && f.Git.URL == other.Git.URL }

// inChart returns the file's name in the chart, if it lies there.
func (f File) inChart() (name string, ok bool) {
	if f.Chart == nil || f.ChartPath == "." {
		return f.Name, f.Chart != nil
	}
	return strings.CutPrefix(f.Name, f.ChartPath+"/")
}

// locate returns the file's path on disk, or else its content in the chart.
func (f File) locate() (local string, data []byte, err error) {
	name, inChart := f.inChart()
	if inChart {
		data, err = f.Chart.File(name)
		if err == nil || f.Git.Object == nil {
			return "", data, err
		}
	}
	// .helmignore may keep it out of the chart.
	local, errClone := f.inRepository(f.Name)
	if errClone != nil {
		return "", nil, cmp.Or(err, errClone)
	}
	return local, nil, nil
}

// inRepository returns a path on disk. A chart's other files come from the same download or clone as the chart.
func (f File) inRepository(name string) (string, error) {
	if f.Chart == nil {
		return f.Git.Path(name)
	}
	if f.Git.store.Holds(f.Chart.Path) {
		return f.Git.Fetch(name)
	}
	if local, err := f.Git.Local(name); !errors.Is(err, errNoClone) {
		return local, err
	}
	return f.Git.Path(name)
}

// Read returns the file's content.
func (f File) Read() ([]byte, error) {
	local, data, err := f.locate()
	if local != "" {
		return document.ReadFile(local)
	}
	return data, err
}

// ReadValues returns a layer for each of some values files.
func ReadValues(files []File, ignoreMissing bool) (layers []*render.Layer, err error) {
	for _, file := range files {
		layer, err := file.values()
		if err == nil {
			layers = append(layers, layer)
		} else if !ignoreMissing || !errors.Is(err, fs.ErrNotExist) {
			return nil, fmt.Errorf("reading the values file %s: %w", file.Name, err)
		}
	}
	return layers, nil
}

func (f File) values() (*render.Layer, error) {
	local, data, err := f.locate()
	name, _ := f.inChart()
	switch {
	case err != nil:
		return nil, err
	case f.Git.store.Holds(local):
		layer, err := render.ReadValues(local)
		if err != nil {
			return nil, err
		}
		return layer.ReadOnly(), nil
	case local != "":
		return render.ReadValues(local)
	case f.Chart.Packed:
		return render.ReadOnlyValues(f.Chart.Path, data)
	}
	return render.ReadValues(f.Chart.PathOf(name))
}

// Glob returns the files that match f's name as a pattern. If none does, the error is [fs.ErrNotExist].
func (f File) Glob() (files []File, err error) {
	names, err := f.matches()
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		f.Name = name
		files = append(files, f)
	}
	if files == nil {
		return nil, fs.ErrNotExist
	}
	return files, nil
}

func (f File) matches() (names []string, err error) {
	pattern, inChart := f.inChart()
	switch {
	case inChart && !f.Chart.Packed:
		names, err = globFolder(f.Chart.Path, pattern)
	case inChart:
		for _, file := range f.Chart.Helm.Raw {
			if doublestar.MatchUnvalidated(pattern, file.Name) {
				names = append(names, file.Name)
			}
		}
		slices.SortFunc(names, inGlobOrder)
	default:
		root, err := f.inRepository(".")
		if err != nil {
			return nil, err
		}
		return globFolder(root, f.Name)
	}
	for i, name := range names {
		names[i] = path.Join(f.ChartPath, name)
	}
	return names, err
}

func globFolder(dir, pattern string) ([]string, error) {
	if strings.HasPrefix(pattern, "../") {
		return nil, errors.New("it leads out of the repository")
	}
	return doublestar.Glob(os.DirFS(dir), pattern, doublestar.WithFilesOnly(), doublestar.WithNoFollow())
}

// inGlobOrder sorts as a glob on disk does: the files of a folder come before those of its subfolders.
func inGlobOrder(a, b string) int {
	folders := func(name string) []string { return strings.Split(path.Dir("root/"+name), "/") }
	return cmp.Or(slices.Compare(folders(a), folders(b)), cmp.Compare(a, b))
}
