package kustomize

import (
	"bytes"
	"fmt"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"

	"sigs.k8s.io/kustomize/api/types"

	"github.com/pinmirror/pinmirror/internal/concurrent/parallel"
	"github.com/pinmirror/pinmirror/internal/document"
	"github.com/pinmirror/pinmirror/internal/scan"
)

// markerPrefix starts the digests by which references are followed through a build. A number fills the rest.
const markerPrefix = "sha256:" + markerDigits

const markerDigits = "70696e6d6972726f722d6d61726b6572"

const markerLength = len("sha256:") + 64

// origin is a place that may decide an image of a build.
type origin struct {
	site  *scan.Site
	path  string
	entry *entry // nil for a reference in a manifest
	// marker is empty for a reference that holds a variable, which is followed by its text.
	marker string
	built  *install // one that includes it
	need   role     // the highest role of the installs that yield it unchanged
	// fetched is set for a place in a download. carriedAt is the first place that pins it instead.
	fetched   bool
	carriedAt scan.Place
}

// addOrigin records an origin, and returns its marker.
func (tr *Tracer) addOrigin(o *origin) string {
	tr.origins[o.path] = append(tr.origins[o.path], o)
	tr.bySite[o.site] = o
	o.fetched = tr.isFetched(o.path)
	if !hasVariable(o.site.Text) {
		o.marker = fmt.Sprintf("%s%0*x", markerPrefix, markerLength-len(markerPrefix), len(tr.byMarker))
		tr.byMarker[o.marker] = o
	}
	return o.marker
}

// markFile gives a marker to each reference that a file has in one piece.
func (tr *Tracer) markFile(path string) {
	if _, done := tr.marked[path]; done {
		return
	}
	var edits []document.Edit
	for _, site := range tr.written[path] {
		span := site.Span
		switch {
		case site.Pinner != nil || site.IsUnread():
		case hasVariable(site.Text):
			tr.addOrigin(&origin{site: site, path: path})
		case span.To > 0 && span.Text() == site.Text && (!site.IsSkipped() || site.Certainty == scan.Sure):
			marker := tr.addOrigin(&origin{site: site, path: path})
			edits = append(edits, document.Replace(span.Node, span.From, span.To, withoutDigest(site.Text)+"@"+marker))
		}
	}
	tr.marked[path] = nil
	if len(edits) > 0 {
		tr.marked[path] = sync.OnceValues(func() ([]byte, error) {
			changes, err := document.Apply(edits...)
			if err != nil {
				return nil, err
			}
			return changes[0].After, nil
		})
	}
}

// markEntries returns a kustomization's images with their markers, each where its pin would be.
func (t *install) markEntries(k *kustomization, images []types.Image) []types.Image {
	images = slices.Clone(images)
	for i, e := range k.entries[:min(len(k.entries), len(images))] {
		images[i].Name = t.markName(e.Name)
		switch {
		case e.marker == "":
		case e.Digest != "":
			images[i].NewTag = withoutDigest(e.NewTag)
			images[i].Digest = e.marker
		default:
			images[i].NewTag = withoutDigest(e.NewTag) + "@" + e.marker
		}
	}
	return images
}

// markName lets an entry that matches on a digest, or on having none, match the markers that stand for that.
func (t *install) markName(name string) string {
	digest := digestOf(name)
	bare, endsThere := strings.CutSuffix(name, "$")
	if digest == "" && !endsThere {
		return name
	}
	_, version := scan.SplitName(bare)
	digests := []string{digest}
	for _, o := range t.origins {
		_, written := scan.SplitName(o.site.Text)
		if o.marker != "" && digestOf(written) == digest && (digest != "" || written == version) {
			digests = append(digests, o.marker)
		}
	}
	if digest == "" {
		return bare + "(@(" + strings.Join(digests, "|") + "))?$"
	}
	return withoutDigest(name) + "@(" + strings.Join(digests, "|") + ")"
}

// buildAll makes the marked builds, the largest first since it takes the longest.
// An install that needs no build, or has a fault, is not in the result.
func (tr *Tracer) buildAll() map[*install]*scannedBuild {
	installs := keep(tr.installs, func(t *install) bool { return t.needsBuild() && t.buildable() && t.role != external })
	slices.SortStableFunc(installs, func(a, b *install) int { return len(b.files) - len(a.files) })
	builds := map[*install]*scannedBuild{}
	for i, built := range parallel.Map(runtime.GOMAXPROCS(0), installs, tr.markedBuild) {
		builds[installs[i]] = built
	}
	return builds
}

func (tr *Tracer) markedBuild(t *install) *scannedBuild {
	if len(t.origins)+len(t.allEntries()) == 0 && t.yieldsClaims() {
		return t.plainBuild(tr.ctx) // there is nothing to mark
	}
	changed := map[string][]byte{}
	for path := range t.files {
		if tr.marked[path] == nil {
			continue
		}
		data, err := tr.marked[path]()
		if err != nil {
			return &scannedBuild{err: err}
		}
		changed[path] = data
	}
	return t.scan(t.build(tr.ctx, buildOptions{changed: changed, marked: true}))
}

// intactDigest matches a digest at the end of a word.
var intactDigest = regexp.MustCompile(`@sha256:[0-9a-f]{64}[^\w./:@-]`)

// hasBrokenMarker reports whether a replacement or a var has cut a marker, or put text after one.
// Then only a build without markers shows the real image.
func hasBrokenMarker(objects []byte) bool {
	rest := intactDigest.ReplaceAll(objects, nil)
	return bytes.Contains(rest, []byte("@sha256")) || bytes.Contains(rest, []byte(markerDigits))
}
