package mirror

import (
	"errors"
	"fmt"

	"github.com/opencontainers/go-digest"

	"github.com/pinmirror/pinmirror/resolve"
	"github.com/pinmirror/pinmirror/resolve/ref"
	"github.com/pinmirror/pinmirror/resolve/registry"
)

// Outcome is the result for one image.
type Outcome struct {
	Image resolve.Image
	// To is its repository in the target.
	To ref.Repo
	// Copied says that some of it was not there before.
	Copied bool
	// Signatures counts its cosign tags and referrers, and those of its children.
	Signatures int
	// Lookaside says that some of those are lookaside signatures.
	Lookaside bool
	// Size counts the bytes of its manifests and blobs. It is 0 if the copy did not have to read all its manifests.
	Size int64
	// Platforms are those that were taken of an index.
	Platforms []string
	// FoundTag says that another tool had put it there under its tag.
	FoundTag bool
	// MovedFrom is what its tag named before, if the tag was moved.
	MovedFrom digest.Digest
	// Withheld says that the target has it, but that a policy there blocks its pull for now.
	Withheld bool
	// Err names the image and says why it is not complete. It is nil if it is.
	Err error

	manifest registry.Manifest
	nodes    []*Node
	isNew    bool   // it had no digest tag
	expiry   string // after which the target deletes its tags
}

// forReport names the image in the error, and frees the manifests.
func (o Outcome) forReport(activity string) Outcome {
	o.manifest = registry.Manifest{}
	o.nodes = nil
	if o.Err != nil {
		o.Err = fmt.Errorf("%s %s: %w", activity, o.Image.Ref, o.Err)
	}
	return o
}

// Totals count the blobs of a run.
type Totals struct {
	// Bytes is the size of the fetched blobs.
	Bytes int64 `json:"bytes"`
	// Fetched blobs were read from the source.
	Fetched int64 `json:"blobsFetched"`
	// Mounted blobs came from another repository of the target.
	Mounted int64 `json:"blobsMounted"`
	// Present blobs were there already. Those of a trusted image are not counted.
	Present int64 `json:"blobsPresent"`
}

// Report is the result of a run, with an outcome for each distinct image, sorted.
type Report struct {
	Outcomes []Outcome
	Totals
}

// Add takes in the result of another run.
func (r *Report) Add(other Report) {
	r.Outcomes = append(r.Outcomes, other.Outcomes...)
	r.Bytes += other.Bytes
	r.Fetched += other.Fetched
	r.Mounted += other.Mounted
	r.Present += other.Present
}

// Arrived returns the images that the target has completely.
func (r Report) Arrived() []resolve.Image {
	var images []resolve.Image
	for _, outcome := range r.Outcomes {
		if outcome.Err == nil {
			images = append(images, outcome.Image)
		}
	}
	return images
}

// Err joins the errors of all images.
func (r Report) Err() error {
	var errs []error
	for _, outcome := range r.Outcomes {
		errs = append(errs, outcome.Err)
	}
	return errors.Join(errs...)
}
