package workflow

import (
	"errors"
	"fmt"

	"github.com/pinmirror/pinmirror/internal/advice"
	"github.com/pinmirror/pinmirror/internal/outdir"
	"github.com/pinmirror/pinmirror/internal/signing"
	"github.com/pinmirror/pinmirror/resolve"
	"github.com/pinmirror/pinmirror/resolve/ref"
)

// Output is a mirror, and the folder with its rules.
type Output struct {
	outdir.Options
	// Given says which options the user has set. The others are taken from earlier runs.
	Given Given
}

// Given has a field for each option that earlier runs remember.
type Given struct{ Layout, PullFrom, Name, Scope, NeverContactSource, Lookaside bool }

// settings completes an [Output] from the places that remember. For each option, the first place that has it decides.
type settings struct {
	*Output
	decided Given
}

// adopt takes over what a place remembers. It refuses a given option that contradicts that, unless the job starts again by pruning.
func (s *settings) adopt(known resolve.Settings, place string) error {
	if known.Layout == "" {
		return nil
	}
	var errs []error
	settle := func(given bool, decided *bool, option advice.Option, was, is string, set func([]byte) error) {
		if *decided || was == "" {
			return
		}
		*decided = true
		var err error
		switch {
		case !given:
			err = set([]byte(was))
		case was != is && option != 0 && !s.Prune:
			err = OptionError{advice.Attach(fmt.Errorf("%s was made with %s, and this run asks for %s", place, was, is),
				option.To("continue as before", was), advice.Out.To("run another job, with a name of its own", ""),
				advice.Prune.To("start again with the new setting", ""))}
		}
		errs = append(errs, err)
	}
	settle(s.Given.Layout, &s.decided.Layout, advice.Layout, known.Layout, s.Mapping.Layout.String(), s.Mapping.Layout.UnmarshalText)
	settle(s.Given.PullFrom, &s.decided.PullFrom, advice.PullFrom, prefixText(known.PullFrom), s.PullFrom.String(), s.PullFrom.UnmarshalText)
	settle(s.Given.Name, &s.decided.Name, advice.Name, known.Name, s.Name, s.setName)
	// New rules may have another scope than the old ones.
	settle(s.Given.Scope, &s.decided.Scope, 0, known.Scope, "", s.Scope.UnmarshalText)
	settle(s.Given.Lookaside, &s.decided.Lookaside, 0, known.Lookaside, "", s.setLookaside)
	if !s.Given.NeverContactSource && known.NeverContactSource {
		s.NeverContactSource = true
	}
	if err := errors.Join(errs...); err != nil {
		return err
	}
	if err := s.Validate(); err != nil {
		return fmt.Errorf("with the settings of %s: %w", place, err)
	}
	return nil
}

func (s *settings) setName(name []byte) error {
	s.Name = string(name)
	return nil
}

func (s *settings) setLookaside(address []byte) error {
	s.Lookaside = string(address)
	_, err := signing.ParseServer(s.Lookaside)
	return err
}

func prefixText(p ref.Prefix) string {
	if p == (ref.Prefix{}) {
		return ""
	}
	return p.String()
}
