package scan

import (
	"errors"
	"slices"

	"github.com/pinmirror/pinmirror/internal/advice"
)

// Reword passes each text that may name a file through rename.
func (f *Found) Reword(rename func(string) string) {
	for _, site := range slices.Concat(f.Sites, f.pushTargets) {
		site.reword(rename)
	}
	f.Problems.Reword(rename)
	for i, source := range f.CatalogSources {
		f.CatalogSources[i].File = rename(source.File)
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

// Reword is [Found.Reword] for problems.
func (ps Problems) Reword(rename func(string) string) {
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
}
