package operand

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/pinmirror/pinmirror/internal/concurrent/parallel"
	"github.com/pinmirror/pinmirror/resolve"
	"github.com/pinmirror/pinmirror/resolve/ref"
)

// maxLookups bounds the questions to registries about one image.
const maxLookups = 5000

// proof holds what the registries have said about the candidates of one image.
type proof struct {
	source resolve.Source
	hosts  hosts

	answers map[ref.Ref]error
	// failures holds an error that is no answer, for each repository that had one.
	failures map[ref.Repo]error
	// optional repositories rest on too little evidence to fail a job whose network does not reach their registry.
	optional map[ref.Repo]bool
}

func newProof(source resolve.Source, allowed hosts) *proof {
	return &proof{
		source: source, hosts: allowed,
		answers: map[ref.Ref]error{}, failures: map[ref.Repo]error{}, optional: map[ref.Repo]bool{},
	}
}

// ask looks up those of the candidates that are new, and whose hosts may be asked.
func (p *proof) ask(ctx context.Context, candidates []ref.Ref) error {
	unasked := map[ref.Ref]bool{}
	for _, image := range candidates {
		if _, isAsked := p.answers[image]; !isAsked && p.hosts.has(image.Repo.Host) && hasVersion(image) {
			unasked[image] = true
		}
	}
	if len(p.answers)+len(unasked) > maxLookups {
		return fmt.Errorf("%w of %d look-ups", errPastLimit, maxLookups)
	}
	images := slices.SortedFunc(maps.Keys(unasked), ref.Compare)
	errs := parallel.Map(lookupsInFlight, images, func(image ref.Ref) error {
		_, err := p.source.Digest(ctx, image)
		return err
	})
	for i, err := range errs {
		p.answers[images[i]] = err
		if err != nil && !isAbsent(err) && !p.optional[images[i].Repo] {
			p.failures[images[i].Repo] = err
		}
	}
	return ctx.Err()
}

// lacks reports whether a registry has said that it does not serve an image.
func (p *proof) lacks(image ref.Ref) bool { return isAbsent(p.answers[image]) }

func (p *proof) exists(image ref.Ref) bool {
	err, isAsked := p.answers[image]
	return isAsked && err == nil
}
