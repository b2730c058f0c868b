package fetched

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/opencontainers/go-digest"
	helm "helm.sh/helm/v4/pkg/chart/v2"

	"github.com/pinmirror/pinmirror/internal/document"
	"github.com/pinmirror/pinmirror/internal/input/helm/chart"
	"github.com/pinmirror/pinmirror/internal/scan"
)

// requirementsFile has the dependencies of a chart that was written for Helm 2.
const requirementsFile = "requirements.yaml"

// Dependencies returns the sites of the dependencies that a chart's charts folder lacks.
// Those of a packaged chart are at the place that names that chart.
func Dependencies(c *chart.Chart, namedAt scan.Place) (found scan.Batch) {
	for _, dependency := range c.Fetched {
		parent := dependency.Parent
		name := chart.MetadataFile
		if _, err := parent.File(requirementsFile); err == nil {
			name = requirementsFile
		}
		file := parent.PathOf(name)
		use := Use{At: namedAt, By: "dependency", Origin: dependency.Origin, Pinner: dependencies{file}}
		data, _ := parent.File(name) // the chart was loaded from it
		if entries := entriesIn(file, data); !parent.Packed && dependency.Index < len(entries) {
			use.At = PlaceOf(entries[dependency.Index])
		}
		if parent.Packed {
			use.Obstacle = "the packaged chart " + parent.Name() + " names it; package that with its dependencies"
		}
		found.Add(use.Sites())
	}
	return found
}

func entriesIn(file string, data []byte) []*document.Node {
	_, roots, _ := document.Parse(file, data)
	if len(roots) == 0 {
		return nil
	}
	return roots[0].GetFold("dependencies").Items()
}

// dependencies is the Pinner of the dependencies that a file lists. It keeps the chart's lock in step.
type dependencies struct{ file string }

// Pin implements [scan.Pinner].
func (d dependencies) Pin(_ context.Context, pins []scan.Pin) ([]document.Edit, scan.Problems) {
	files, err := openChartFiles(d.file)
	moved := map[int]string{}
	edits, problems := moveEach(pins, func(m *Move) error {
		if err != nil {
			return err
		}
		return files.move(m, moved)
	})
	if len(moved) > 0 {
		problems = append(problems, files.warnOfOthers(moved, pins[0].Repo.Host)...)
		edits = append(edits, files.lockEdits(moved)...)
	}
	return edits, problems
}

// chartFiles are the files that list a chart's dependencies.
type chartFiles struct {
	chart   *helm.Chart
	entries []*document.Node
	lock    *document.Node // nil if there is none
}

func openChartFiles(file string) (*chartFiles, error) {
	dir := filepath.Dir(file)
	loaded, err := chart.Load(dir)
	if err != nil {
		return nil, err
	}
	data, err := document.ReadFile(file)
	if err != nil {
		return nil, err
	}
	files := &chartFiles{chart: loaded.Helm, entries: entriesIn(file, data)}
	lockFile := strings.TrimSuffix(file, ".yaml") + ".lock"
	if data, err = document.ReadFile(lockFile); errors.Is(err, fs.ErrNotExist) {
		return files, nil
	} else if err != nil {
		return nil, err
	}
	_, roots, err := document.Parse(lockFile, data)
	if len(roots) > 0 {
		files.lock = roots[0]
	}
	return files, err
}

// move notes the new repository of each entry that it changes.
func (f *chartFiles) move(m *Move, moved map[int]string) error {
	for i, entry := range f.entries {
		name := entry.GetFold("name").Text()
		if entry.Line() != m.Site.Line || !strings.EqualFold(path.Base(m.Site.Ref.Repo.Path), name) {
			continue
		}
		repository, err := m.Repository(name, "Helm")
		if err != nil {
			return err
		}
		moved[i] = "oci://" + repository
		m.Set(entry.GetFold("repository"), moved[i])
	}
	if len(m.edits) == 0 {
		return errors.New("its entry is not found again")
	}
	return nil
}

// warnOfOthers names the dependencies that stay at their sources, such as those in the charts folder.
func (f *chartFiles) warnOfOthers(moved map[int]string, mirror string) scan.Problems {
	var m Move
	for i, entry := range f.entries {
		repository := entry.GetFold("repository").Text()
		inMirror := strings.HasPrefix(repository+"/", "oci://"+mirror+"/")
		if moved[i] == "" && !inMirror && !chart.IsLocal(&helm.Dependency{Repository: repository}) {
			m.Warn(entry, "this dependency is not relocated, and helm dependency build downloads it too",
				"if it is in the charts folder, remove it from there")
		}
	}
	return m.warnings
}

// lockEdits gives the lock the new repositories, and the digest without which helm dependency build refuses it.
// A digest that was out of date stays so, since the lock's versions are too.
func (f *chartFiles) lockEdits(moved map[int]string) []document.Edit {
	wanted, lock := f.chart.Metadata.Dependencies, f.chart.Lock
	entries := f.lock.GetFold("dependencies").Items()
	if lock == nil || len(lock.Dependencies) != len(wanted) || len(entries) != len(wanted) ||
		slices.Contains(lock.Dependencies, nil) {
		return nil
	}
	helm2 := sumOf(map[string]any{"dependencies": wanted})
	for i, dependency := range wanted {
		if strings.HasPrefix(dependency.Repository, "@") || strings.HasPrefix(dependency.Repository, "alias:") {
			dependency.Repository = lock.Dependencies[i].Repository // Helm replaces an alias first
		}
	}
	inStep := lock.Digest == helm2 || lock.Digest == sumOf([]any{wanted, lock.Dependencies})
	var m Move
	for i := range wanted {
		if repository, ok := moved[i]; ok && wanted[i].Name == lock.Dependencies[i].Name {
			wanted[i].Repository = repository
			lock.Dependencies[i].Repository = repository
			m.Put(entries[i], "repository", repository)
		}
	}
	if inStep {
		m.Put(f.lock, "digest", sumOf([]any{wanted, lock.Dependencies}))
	}
	return m.edits
}

func sumOf(value any) string {
	data, _ := json.Marshal(value) // it was decoded from JSON
	return digest.FromBytes(data).String()
}
