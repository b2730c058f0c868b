package scan

import (
	"fmt"
	"strings"

	"github.com/pinmirror/pinmirror/resolve/ref"
)

// IsPulled reports whether a node pulls the reference as it is written.
func (s *Site) IsPulled() bool { return s.Form == Pulled || s.Form == DigestOnly }

// MisspeltHost returns the host as it is written, if a node pulls by a spelling that no rule for
// Ref matches: registry-1.docker.io, or capitals. Runtimes themselves know index.docker.io.
func (s *Site) MisspeltHost() string {
	host, _, _ := strings.Cut(s.Text, "/")
	if s.IsSkipped() || s.IsRelocated() || s.Certainty != Sure || !s.IsPulled() || !ref.HasHost(s.Text) ||
		host == s.Ref.Repo.Host || host == "index.docker.io" {
		return ""
	}
	return host
}

// Misspelling returns the failure of a site that has a [Site.MisspeltHost].
func (s *Site) Misspelling(fix string) Problem {
	return s.Problem(fmt.Sprintf("its host is written %s, which a node does not match to a mirror rule for %s",
		s.MisspeltHost(), s.Ref.Repo.Host), fix)
}

// Respelt returns a name with its host, if it has one, in the spelling of mirror rules.
func Respelt(name string) string {
	if host, rest, _ := strings.Cut(name, "/"); ref.HasHost(name) {
		return ref.CanonicalHost(host) + "/" + rest
	}
	return name
}
