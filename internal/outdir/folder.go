// Package outdir keeps the output folder: the mirror rules, the lock and
// mapping.txt. A run adds to what is there, so that applying the folder never takes a pull away.
package outdir

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pinmirror/pinmirror/icsp"
	"github.com/pinmirror/pinmirror/internal/advice"
	"github.com/pinmirror/pinmirror/internal/files/atomicfile"
	"github.com/pinmirror/pinmirror/internal/files/filelock"
	"github.com/pinmirror/pinmirror/internal/files/text"
	"github.com/pinmirror/pinmirror/resolve"
)

const (
	// idFile tells the folder from those of other jobs that share a record in the mirror.
	idFile = ".id"
	// clusterFile is in a subfolder, where oc apply -f does not look.
	clusterFile = "cluster/rules.yaml"
)

// folder is what earlier runs left.
type folder struct {
	files   map[string][]byte // ours only, by their paths with slashes
	objects []icsp.Object
	others  []icsp.Object // of the cluster, as the last run that was given them saw them
	id      string
	lock    resolve.Lock
	copies  copies
	pruned  []string // objects, as kind/name, that were dropped and that the cluster may still have
}

func readFolder(dir string) (*folder, error) {
	f := &folder{files: map[string][]byte{}, copies: copies{}}
	names, err := fs.Glob(os.DirFS(dir), path.Join(Containerd.Path(), "*", hostsFile))
	if err != nil {
		return nil, err
	}
	graphs, err := fs.Glob(os.DirFS(dir), path.Join(GraphDir, "*.json"))
	if err != nil {
		return nil, err
	}
	names = slices.Concat(names, graphs, releaseFiles)
	names = append(names, idFile, clusterFile, LockFile, MappingFile, prunedFile,
		SignaturesFile, objectFiles[icsp.ITMS], CatalogSourceFile, ClusterCatalogFile)
	for _, format := range formatsWhere(func(f Format) bool { return f != Containerd }) {
		names = append(names, format.Path())
	}
	for _, name := range names {
		file := filepath.Join(dir, name)
		data, err := os.ReadFile(file)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return nil, fmt.Errorf("reading the output folder: %w", err)
		}
		if err := f.load(name, data); err != nil {
			return nil, advice.Attach(fmt.Errorf("%s: %w; restore the file, or move it away", file, err), adviseOtherFolder)
		}
	}
	if f.lock.Mirror.Layout == "" {
		f.lock.Mirror = f.inferSettings()
	}
	return f, nil
}

func (f *folder) load(name string, data []byte) error {
	f.files[name] = data
	decoded, err := text.Decode(data)
	if err != nil {
		return err
	}
	switch name {
	case LockFile:
		lock, err := resolve.ParseLock(decoded)
		if err != nil {
			return err
		}
		f.lock = *lock
	case MappingFile:
		f.copies, err = parseCopies(string(decoded))
	case idFile:
		f.id = strings.TrimSpace(string(decoded))
	case clusterFile:
		f.others, err = icsp.Parse(decoded)
	case prunedFile:
		f.pruned = strings.Fields(string(decoded))
	case objectFiles[icsp.IDMS], objectFiles[icsp.ITMS], objectFiles[icsp.ICSP]:
		var objects []icsp.Object
		objects, err = icsp.ParseOwn(decoded)
		if i := slices.IndexFunc(objects, func(o icsp.Object) bool { return objectFiles[o.Kind] != name }); i >= 0 {
			return fmt.Errorf("%s belongs in %s", objects[i], objectFiles[objects[i].Kind])
		}
		f.objects = append(f.objects, objects...)
	default:
		if !bytes.HasPrefix(decoded, []byte(header)) && !isGraphFile(name) { // JSON has no comments
			return errors.New("it was not written by pinmirror")
		}
	}
	return err
}

// header starts each file that is written anew in every run, and tells it from a user's own.
const header = "# Written by pinmirror."

// has reports whether an earlier run wrote format.
func (f *folder) has(format Format) bool {
	shows := func(file string) bool { return file != SignaturesFile && format.owns(file) }
	return slices.ContainsFunc(slices.Collect(maps.Keys(f.files)), shows)
}

// Read returns the lock and the ID of a folder. Both are empty if no run has written it.
func Read(dir string) (lock *resolve.Lock, id string, err error) {
	f, err := readFolder(dir)
	if err != nil {
		return nil, "", err
	}
	return &f.lock, f.id, nil
}

// checkWritable tries to make something in dir or, if that does not exist yet, in the nearest folder above it.
func checkWritable(dir string) error {
	existing := filepath.Clean(dir)
	for existing != filepath.Dir(existing) {
		if _, err := os.Lstat(existing); !errors.Is(err, fs.ErrNotExist) {
			break
		}
		existing = filepath.Dir(existing)
	}
	probe, err := os.MkdirTemp(existing, ".pinmirror-")
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err // without the probe's name
	}
	if err != nil {
		return advice.Attach(fmt.Errorf("the output folder %s needs write access to %s: %w",
			dir, existing, err), adviseOtherFolder)
	}
	return os.Remove(probe)
}

// Write adds what arrived to the folder, as [Plan] describes. Runs that share a folder take turns.
func Write(options Options, arrived *resolve.Lock) (*Result, error) {
	if err := os.MkdirAll(options.Dir, 0o755); err != nil {
		return nil, fmt.Errorf("making the output folder: %w", err)
	}
	lock, err := filelock.Lock(filepath.Join(options.Dir, mutexFile))
	if err != nil {
		return nil, fmt.Errorf("locking the output folder: %w", err)
	}
	defer lock.Close()
	result, err := Plan(options, arrived)
	if err != nil {
		return nil, err
	}
	return result, result.write()
}

// write replaces each file atomically, and only if it changes.
func (r *Result) write() error {
	// Rules are made from these, so a run that dies between two files is finished by the next.
	first := []string{idFile, prunedFile, MappingFile, LockFile}
	for _, name := range slices.Concat(first, r.Files) {
		data, wanted := r.files[name]
		if old, exists := r.before[name]; !wanted || exists && bytes.Equal(old, data) {
			continue
		}
		file := filepath.Join(r.Dir, name)
		if err := os.MkdirAll(filepath.Dir(file), 0o755); err != nil {
			return fmt.Errorf("making the output folder: %w", err)
		}
		if err := atomicfile.Write(file, data); err != nil {
			return err
		}
		r.before[name] = data
	}
	for name := range r.before {
		if _, wanted := r.files[name]; !wanted {
			if err := os.Remove(filepath.Join(r.Dir, name)); err != nil {
				return err
			}
		}
	}
	return nil
}

// DefaultDir is the output folder of a run that names none.
const DefaultDir = "pinmirror-out"

// LockIn returns the path of a folder's lock, and whether the folder is the output of an earlier run.
// The working folder never counts, since it may hold manifests too.
func LockIn(dir string) (path string, isOutput bool) {
	path = filepath.Join(dir, LockFile)
	_, noLock := os.Stat(path)
	_, noMapping := os.Stat(filepath.Join(dir, MappingFile))
	return path, noLock == nil && noMapping == nil && filepath.Clean(dir) != "."
}
