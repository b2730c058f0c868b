package operand

import (
	"bytes"
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/pinmirror/pinmirror/internal/catalog/layers"
	"github.com/pinmirror/pinmirror/internal/operand/gobinary"
	"github.com/pinmirror/pinmirror/internal/scan"
	"github.com/pinmirror/pinmirror/resolve"
	"github.com/pinmirror/pinmirror/resolve/ref"
)

// Limits on the manifests and charts of one image.
const (
	maxManifestSize  = 16 << 20
	maxManifestsSize = 256 << 20
)

type file = gobinary.File

var manifestExtensions = strings.Fields(".yaml .yml .json .j2 .tpl .tmpl .gotmpl .tgz")

// notDeployed matches the folders of libraries, documents, samples and tests.
var notDeployed = regexp.MustCompile(`^(usr/(local/)?)?lib(64|exec)?/(python|perl|ruby|node|jvm|go)|^(proc|sys|dev)/|` +
	`^usr/share/(doc|man|licenses)/|^root/buildinfo/|^var/(lib|cache)/(rpm|dnf|dpkg|apt)|` +
	`/ansible_collections/(kubernetes|community|operator_sdk|ansible|cloud)/|` +
	`(^|/)(site-packages|node_modules|docs?|examples?|samples?|tests?|testing|testdata|molecule|ci|\.github)/`)

func mayBeManifest(name string, size int64) bool {
	return size <= maxManifestSize && (slices.Contains(manifestExtensions, path.Ext(name)) || isList(name)) &&
		isDeployed(name)
}

// ownFolder matches that of a chart or a role, which may have any name.
var ownFolder = regexp.MustCompile(`(charts|roles)/[^/]+/`)

func isDeployed(name string) bool {
	return !notDeployed.MatchString(ownFolder.ReplaceAllString(name, ""))
}

func manifestsIn(image *layers.FileSystem) (files []file, _ error) {
	size := 0
	for _, name := range slices.Sorted(maps.Keys(image.Files)) {
		if info, err := os.Stat(image.Files[name]); err == nil && !mayBeManifest(name, info.Size()) {
			continue
		}
		data, err := os.ReadFile(image.Files[name])
		if err != nil {
			return nil, err
		}
		if size += len(data); size > maxManifestsSize {
			return nil, errTooManyManifests
		}
		files = append(files, file{Name: name, Data: data})
	}
	return files, nil
}

var errTooManyManifests = fmt.Errorf("%w of %d MiB of manifests", errPastLimit, maxManifestsSize>>20)

// addManifests adds the images of charts and manifests. program is the one that embeds them, if any.
func (s *search) addManifests(ctx context.Context, files []file, program string) error {
	files = slices.DeleteFunc(files, func(f file) bool { return len(f.Data) > maxManifestSize || !isDeployed(f.Name) })
	for _, f := range files {
		if s.scanned += len(f.Data); s.scanned > maxManifestsSize {
			return errTooManyManifests
		}
	}
	files, err := s.addCharts(ctx, files, program)
	for _, f := range files {
		if f.Name == "" || mayBeManifest(strings.TrimSuffix(f.Name, ".gz"), 0) {
			s.addManifest(shownName(program, f.Name), f)
		}
		if s.scanned > maxManifestsSize || s.looked > maxUses {
			return errTooManyManifests
		}
	}
	return err
}

// shownName returns a file's path in the image, or that of its program with the path that it is embedded under.
func shownName(program, name string) string {
	switch {
	case program == "":
		return "/" + name
	case name == "":
		return program
	}
	return program + ":" + name
}

func (s *search) newScanner() *scan.Scanner { return &scan.Scanner{DefaultRegistry: s.defaultHost} }

var (
	kindKey = regexp.MustCompile(`(?m)^[ \t-]*kind: |"kind": ?"`)
	// imageLine matches a key that is named for an image, with its value.
	imageLine = regexp.MustCompile(`(?m)^[ \t-]*"?(\w*[iI]mage)"?: +["']?([^\s"']+)`)
	// templateDefault matches the fallback of a variable in Jinja and in Go's templates.
	templateDefault = regexp.MustCompile(`(?:\bdefault[( ]|\bd\(|\bor )["']([^\s"']+)["']`)
)

func (s *search) addManifest(shown string, f file) {
	data := s.unzipped(f.Data)
	if isList(f.Name) && !kindKey.Match(data) || !mayNameImages(f.Name, data) {
		if f.Name == "" || isList(f.Name) {
			s.addList(shown, data)
		}
		return
	}
	found := s.newScanner().Manifests(shown, data)
	s.addSites(found.Sites, shown, resolve.EvidenceManifest)
	if len(found.Problems) > 0 || bytes.Contains(data, []byte("{{")) {
		s.addTemplate(string(data), shown, resolve.EvidenceManifest)
	}
}

// mayNameImages leaves out help texts, schemas and lists of packages, whose images are not deployed.
func mayNameImages(name string, data []byte) bool {
	has := func(text string) bool { return bytes.Contains(data, []byte(text)) }
	switch base := strings.ToLower(path.Base(name)); {
	case !has("mage") && !has("MAGE") && !has(".io/"):
		return false
	case has("apiVersion") && kindKey.Match(data):
		return true
	case name == "":
		return imageLine.Match(data)
	case path.Ext(name) == ".json":
		return strings.Contains(base, "image") || strings.Contains(base, "version")
	}
	return true
}

// unzipped returns data as it is unless it is gzipped, as go-bindata leaves a file.
func (s *search) unzipped(data []byte) []byte {
	if !bytes.HasPrefix(data, []byte("\x1f\x8b")) {
		return data
	}
	r, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		return nil
	}
	data, _ = io.ReadAll(io.LimitReader(r, maxManifestSize)) // what can be read counts
	s.scanned += len(data)
	return data
}

func (s *search) addSites(sites []*scan.Site, shown string, evidence resolve.Evidence) {
	for _, site := range sites {
		image := site.Ref
		switch {
		case site.Kind != "" || image == ref.Ref{} || isLocal(image.Repo.Host):
		case site.Skip.Kind == scan.NoTag:
			s.addText(image.Repo.String(), site.Text, shown, evidence)
		case site.IsSkipped():
		case image.Pinned():
			s.addText(image.String(), site.Text, shown, evidence)
		default:
			s.addText(image.ByTag().String(), site.Text, shown, evidence)
		}
	}
}

// addTemplate takes what a template says in plain words, since it cannot be rendered without its values.
func (s *search) addTemplate(text, shown string, evidence resolve.Evidence) {
	for line := range strings.Lines(text) {
		if strings.HasPrefix(strings.TrimSpace(line), "#") {
			continue
		}
		var values []string
		if match := imageLine.FindStringSubmatch(line); match != nil {
			values = append(values, templateAction.ReplaceAllString(match[2], "%s"))
		}
		images := len(values)
		for _, match := range templateDefault.FindAllStringSubmatch(line, -1) {
			values = append(values, match[1])
		}
		for i, value := range values {
			if n, ok := s.parseName(value); ok && (!n.guess || hasVersion(n.image) || i < images) {
				s.addText(n.image.String(), value, shown, evidence)
			}
		}
	}
}

var templateAction = regexp.MustCompile(`(\{\{|\$).*`)

// addText adds an image, given in full and as it was written. One word may be a placeholder, as controller:latest is.
func (s *search) addText(full, written, shown string, evidence resolve.Evidence) {
	s.looked++
	// The copy lets the program's memory be freed.
	image, err := ref.Parse(strings.Clone(full))
	guess := !strings.Contains(written, "/")
	if err == nil {
		n := name{image: pulled(image), guess: guess, hasUnknownTag: strings.HasSuffix(written, "%s")}
		mayBeLatest := guess && !hasVersion(image) && s.isPublished(image.Repo)
		s.uses = append(s.uses, &use{name: n, file: shown, evidence: evidence, mayBeLatest: mayBeLatest})
	}
}
