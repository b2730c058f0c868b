package helm

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"

	helm "helm.sh/helm/v4/pkg/chart/v2"

	"github.com/pinmirror/pinmirror/internal/concurrent/memo"
	"github.com/pinmirror/pinmirror/internal/document"
	"github.com/pinmirror/pinmirror/internal/input/helm/render"
	"github.com/pinmirror/pinmirror/internal/scan"
)

// Twins saves renders among the releases of one chart that have the same images, such as one for each cluster.
// The first of them searches, and the others only prove that its result is right for them too.
// The zero value is ready for use, and is safe for concurrent use.
type Twins struct {
	nameValues memo.Map[likeness, []*render.Leaf]
	searches   memo.Map[likeness, searchResult]
}

// likeness is equal for two releases of a chart that render the same images, and of which the same is asked.
type likeness struct {
	chart *helm.Chart
	text  string
}

func (r *Release) likeness(question func(*renderedImage) any) likeness {
	var text strings.Builder
	for _, img := range r.images {
		fmt.Fprintln(&text, img.Output, img.index, img.rendered.Text, question(img))
	}
	return likeness{r.Chart.Helm, text.String()}
}

// searchResult is what one release has chosen for some pins.
type searchResult struct {
	by       *Release
	choices  []choice
	problems scan.Problems
}

// searchOnce returns the result of the first twin that is given these pins, which may be r itself.
func (r *Release) searchOnce(pins []scan.Pin) searchResult {
	bySite := pinsBySite(pins)
	like := r.likeness(func(img *renderedImage) any {
		pin := bySite[img.listed]
		return []any{pin.Digest, pin.Repo, img.pulled(), img.listed.Stale, img.note}
	})
	result, _ := r.twins.searches.Do(like, func() (searchResult, error) { return r.choose(pins), nil })
	return result
}

// follow makes a twin's choices in r, and reports whether they pass r's own proof.
func (r *Release) follow(ctx context.Context, twin searchResult, pins []scan.Pin) (_ []document.Edit, ok bool) {
	if twin.problems != nil {
		return nil, false // each release explains its own
	}
	choices := r.translate(twin)
	if len(choices) < len(twin.choices) {
		return nil, false
	}
	edits := r.editsOf(choices, pins)
	changes, err := document.Apply(edits...)
	if err != nil || r.verify(ctx, changes, pins) != nil {
		return nil, false
	}
	r.proved = changes
	return edits, true
}

// translate returns a twin's choices with r's own images and values, as far as r has those and can write them.
func (r *Release) translate(twin searchResult) (choices []choice) {
	images := map[*renderedImage]*renderedImage{}
	for i, img := range twin.by.images {
		images[img] = r.images[i]
	}
	for _, c := range twin.choices {
		c.image = images[c.image]
		if c.value == nil {
			return nil // an edit of the chart itself is rare enough to be searched for again
		}
		own := r.leafLike(c.value)
		if own.Text != c.value.Text {
			return nil
		}
		c.value = own
		if r.canWrite(c.pinCandidate, c.image) != nil {
			return nil
		}
		choices = append(choices, c)
	}
	return choices
}

// leafLike returns r's value at the path of another release's. It is blank if r has none.
func (r *Release) leafLike(other *render.Leaf) *render.Leaf {
	if own := r.index().byName[other.Name]; own != nil {
		return own
	}
	return render.NewLeaf(other.Path, "")
}

func (r *Release) hasProved(changes []document.Change) bool {
	return slices.EqualFunc(changes, r.proved, func(a, b document.Change) bool {
		return a.Name == b.Name && bytes.Equal(a.After, b.After)
	})
}
