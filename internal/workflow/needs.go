package workflow

import (
	"bytes"
	"context"
	"slices"

	"github.com/pinmirror/pinmirror/internal/content"
	"github.com/pinmirror/pinmirror/internal/document"
	"github.com/pinmirror/pinmirror/internal/input"
	"github.com/pinmirror/pinmirror/internal/pin"
	"github.com/pinmirror/pinmirror/resolve"
	"github.com/pinmirror/pinmirror/resolve/ref"
)

// needsAfterPins returns the places that name each image, if the pins have added lines to the inputs.
// Without it, the lock would have the old lines, and a second run would change it.
// It reads only the cache. What it cannot read keeps its old place.
func (s *imageSet) needsAfterPins(ctx context.Context) map[ref.Ref]resolve.Details {
	movesLines := func(change document.Change) bool {
		return bytes.Count(change.Before, []byte("\n")) != bytes.Count(change.After, []byte("\n"))
	}
	if s.plan == nil || s.inputsFailed != nil || slices.Contains(s.inputs.Paths, input.Stdin) ||
		!slices.ContainsFunc(s.plan.Changes, movesLines) {
		return nil
	}
	in := s.inputs
	in.offline = true
	silent := &Runner{Cache: s.runner.Cache}
	found, err := silent.read(ctx, in, nil)
	if err != nil {
		return nil
	}
	plan, err := pin.Prepare(ctx, &found.Found, s.catalogs.job.Tags, pin.Options{ResolveOnly: true, Recheck: pin.TrustTags})
	if err != nil {
		return nil
	}
	return content.ByDigest(found.describe(plan.Items()))
}
