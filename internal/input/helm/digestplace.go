package helm

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/opencontainers/go-digest"

	"github.com/pinmirror/pinmirror/internal/input/helm/render"
)

// traceDigestPlaces learns where each image's digest is written. Two repositories may hold one image, so where a digest
// is written more than once, one render with another digest in each place tells them apart.
func (r *Release) traceDigestPlaces() {
	places := map[digest.Digest][]pinCandidate{}
	for _, img := range r.images {
		if d := img.rendered.Ref.Digest; d != "" && places[d] == nil {
			places[d] = r.placesOf(d.Encoded())
		}
	}
	var marks []choice
	for d, candidates := range places {
		for i, place := range candidates {
			if len(candidates) > 1 {
				marks = append(marks, choice{pinCandidate: place, digest: d.Algorithm().FromString(fmt.Sprint(d, i))})
			}
		}
	}
	var probed render.Manifests
	if marks != nil {
		probed = r.Probe(variantWith(marks, nil))
	}
	for _, img := range r.images {
		counterpart := r.counterpart(img, probed)
		shows := func(mark choice) bool { return counterpart != nil && counterpart.Ref.Digest == mark.digest }
		if i := slices.IndexFunc(marks, shows); i >= 0 {
			r.setDigestPlace(img, marks[i].pinCandidate)
		} else if candidates := places[img.rendered.Ref.Digest]; candidates != nil {
			r.setDigestPlace(img, likeliestPlace(img, candidates))
		}
	}
}

// placesOf returns the places where a digest is written, in values and then in files.
func (r *Release) placesOf(hex string) (places []pinCandidate) {
	for _, l := range r.Leaves {
		places = append(places, pinCandidate{value: l, hexOnly: true}.replacing(hex)...)
	}
	for _, f := range r.Files {
		place := pinCandidate{file: f, hexOnly: true}
		// Aliases of a subchart share its files.
		if bytes.Contains(f.Data, []byte(hex)) && !slices.ContainsFunc(places, place.sharesPlace) {
			places = append(places, place.replacing(hex)...)
		}
	}
	return places
}

// likeliestPlace prefers the value that names the image, and then one beside it.
func likeliestPlace(img *renderedImage, candidates []pinCandidate) pinCandidate {
	best := candidates[0]
	for _, place := range candidates {
		switch {
		case place.value == nil:
		case place.value == img.nameValue:
			return place
		case place.value.Beside(img.nameValue):
			best = place
		}
	}
	return best
}

func (r *Release) setDigestPlace(img *renderedImage, place pinCandidate) {
	if place.file != nil {
		img.digestLayer = place.file.Layer
		img.note, _ = noteAt(place.file, place.to)
		return
	}
	img.digestValue = place.value
	img.digestLayer = r.Owner(place.value.Path)
	if img.digestLayer < 0 {
		return
	}
	layer := r.AllLayers[img.digestLayer]
	if holdsSeveral(place.value.Text) {
		img.note = noteOfOne(layer, place.value.Path, img.rendered)
	} else if n := noteIn(layer, place.value.Path); n.isAbout(sourceNameOf(img.rendered)) {
		img.note = n
	}
}

// inDigestKey reports whether the image's digest is a value of its own.
func (img *renderedImage) inDigestKey() bool {
	if img.digestValue == nil {
		return false
	}
	text := strings.TrimPrefix(img.digestValue.Text, "@")
	d := img.rendered.Ref.Digest
	return text == d.String() || text == d.Encoded()
}
