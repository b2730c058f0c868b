package scan

import (
	"cmp"
	"strings"
	"unicode"

	"github.com/opencontainers/go-digest"

	"github.com/pinmirror/pinmirror/resolve/ref"
)

// add completes a site and records it. Its Text and Span default to span, and its Rule to that of the scope.
func (w *walker) add(in scope, site *Site, span Span) {
	if site.Text == "" && span.To > 0 {
		site.Text = span.Text()
	}
	if site.Span.Node == nil {
		site.Span = span
	}
	if site.naming == nil && site.Span != span && NameIn(span).Text() == site.WrittenName() {
		site.NameAt(NameIn(span))
	}
	site.Rule = cmp.Or(site.Rule, in.rule)
	site.Role = cmp.Or(in.role, site.Role)
	site.WriteLatest = in.inTemplate
	if in.variables != nil {
		span = in.variables.expand(site, span)
	}
	site.MoveTo(Place{span.Node.File().Name, span.Node.LineAt(span.From)})
	w.Classify(site)
	if site.Ref == (ref.Ref{}) && !site.IsSkipped() {
		return
	}
	if !site.IsPulled() || !site.Ref.Pinned() { // beside a node, a controller only looks up the tag
		site.FetchedBy = in.fetchedBy
	}
	if site.Ref.Pinned() && site.Form != DigestField {
		site.readComment()
	}
	w.record(in, site, span)
}

// record keeps one site for each place: the most certain one.
func (w *walker) record(in scope, site *Site, span Span) {
	if site.Skip.Kind == PushTarget {
		w.found.pushTargets = append(w.found.pushTargets, site)
		return
	}
	if earlier := w.seen[span]; earlier != nil {
		if site.Certainty > earlier.Certainty {
			*earlier = *site
		}
		return
	}
	w.seen[span] = site
	w.found.Sites = append(w.found.Sites, site)
	if in.csv != nil {
		in.csv.Sites = append(in.csv.Sites, site)
	}
}

// MarkMalformed skips a site that must hold a reference, and does not.
func (s *Site) MarkMalformed() { s.SkipAs(Malformed, "it is not a valid image reference") }

// Classify sets a site's Ref from its Text and Certainty, or says why it is skipped.
// It sets neither for malformed text in a place that is not sure.
func (s *Scanner) Classify(site *Site) {
	if reason, pulled := placeholder(site.Text); reason != "" && !site.IsSkipped() {
		site.SkipAs(unknownIf(pulled && site.Certainty != Likely), reason)
		return
	}
	site.Ref = s.parse(site.Text)
	s.Trace(site)
	host := site.Ref.Repo.Host
	switch {
	case site.Skip.Kind == PushTarget:
	case host == "" && site.Certainty == Sure && !site.IsSkipped():
		site.MarkMalformed()
	case isClusterService(host):
		site.SkipAs(NotPulled, "it is in the cluster's own registry")
	case site.Certainty != Sure && host != "" && site.Ref.Tag == "" && !site.Ref.Pinned():
		site.SkipAs(NoTag, "it has no tag, and the program that reads it may add its own")
	}
}

func isClusterService(host string) bool {
	name, _, _ := strings.Cut(host, ":")
	return endsWithAny(name, ".svc", ".svc.cluster.local")
}

// parse returns the zero value for malformed text. A catalog has few names and
// very many digests, so each name goes through the slow grammar once.
func (s *Scanner) parse(text string) ref.Ref {
	named, pin, pinned := strings.Cut(text, "@")
	r := s.names.Ensure(named, func() ref.Ref {
		parsed, _ := ref.ParseIn(named, s.DefaultRegistry)
		return parsed
	})
	if r == (ref.Ref{}) || pinned && digest.Digest(pin).Validate() != nil {
		return ref.Ref{}
	}
	return r.WithDigest(digest.Digest(pin))
}

// placeholder says why text stands for an image without naming one, and whether an image is pulled in its place.
func placeholder(text string) (reason string, pulled bool) {
	name, _ := SplitName(text)
	switch {
	case text == "":
		return "it is blank", false
	case text == "auto":
		return "a placeholder that an injector fills in", false
	case strings.HasPrefix(text, "ko://"):
		return "a placeholder that ko replaces", true
	case strings.HasPrefix(text, "$(") && strings.Index(text, ")") == len(text)-1 &&
		strings.Contains(text, "RELATED_IMAGE_"):
		return "a variable, whose image is listed where it is set", false
	case strings.ContainsAny(text, "${<%"):
		return "it holds a variable", true
	case strings.ContainsAny(text, "*?"):
		return "it is a pattern", false
	case !strings.ContainsFunc(name, unicode.IsLower) && strings.ContainsFunc(name, unicode.IsUpper):
		return "a placeholder in capitals", true
	}
	return "", false
}
