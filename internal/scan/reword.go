package scan

import (
	"context"
	"errors"
	"slices"

	"github.com/pinmirror/pinmirror/internal/advice"
	"github.com/pinmirror/pinmirror/internal/document"
)

// Reword passes each text that may name a file through rename. That includes the problems that proofs find later.
func (f *Found) Reword(rename func(string) string) {
	for _, site := range slices.Concat(f.Sites, f.pushTargets) {
		site.reword(rename)
	}
	f.Problems.reword(rename)
	for i, source := range f.CatalogSources {
		f.CatalogSources[i].File = rename(source.File)
	}
	for i, prove := range f.Proofs {
		f.Proofs[i] = func(ctx context.Context, changes []document.Change, pins []Pin) Problems {
			return prove(ctx, changes, pins).reword(rename)
		}
	}
}

func (s *Site) reword(rename func(string) string) {
	s.File = rename(s.File)
	s.Skip.Why = rename(s.Skip.Why)
	if s.IsSkipped() {
		s.Text = rename(s.Text)
	}
	if s.Unpinnable != nil {
		s.Unpinnable = advice.Attach(errors.New(rename(s.Unpinnable.Error())), advice.Of(s.Unpinnable)...)
	}
}

func (ps Problems) reword(rename func(string) string) Problems {
	for i := range ps {
		p := &ps[i]
		p.advice = slices.Clone(p.advice)
		for _, text := range []*string{&p.File, &p.Image, &p.Cause, &p.Fix} {
			*text = rename(*text)
		}
		for j, each := range p.advice {
			p.advice[j].Value = rename(each.Value)
		}
	}
	return ps
}
