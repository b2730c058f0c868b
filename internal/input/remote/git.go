package remote

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"

	"github.com/pinmirror/pinmirror/internal/redact"
	"github.com/pinmirror/pinmirror/internal/scan"
	"github.com/pinmirror/pinmirror/resolve"
)

const (
	branches = "refs/heads/"
	tags     = "refs/tags/"
)

// Git names a revision of a repository.
type Git struct {
	URL string
	// Revision is a commit, a branch, a tag or a full reference. Empty is HEAD.
	Revision string
	// Range says that Revision stands for the highest tag in a range of versions, if any tag is in it.
	Range bool
	// BranchFirst prefers a branch to a tag of the same name, as Argo CD does and git does not.
	BranchFirst bool
	Submodules  bool
}

// Branch returns the full reference of a branch.
func Branch(name string) string { return branches + name }

// Tag returns the full reference of a tag.
func Tag(name string) string { return tags + name }

// IsRange reports whether Argo CD takes a revision for a range of versions.
func IsRange(revision string) bool {
	_, notVersion := semver.NewVersion(revision)
	_, notRange := semver.NewConstraint(revision)
	return notVersion != nil && notRange == nil
}

// Git fetches the files of a revision.
func (s *Store) Git(ctx context.Context, g Git) (*Download, error) {
	if s == nil {
		return nil, ErrOffline
	}
	g.Revision = cmp.Or(g.Revision, "HEAD")
	return s.revisions.Do(g, func() (*Download, error) {
		if err := cmp.Or(s.checkURL(g.URL), s.countDownload()); err != nil {
			return nil, err
		}
		defer s.enter()()
		target, err := s.resolve(ctx, g)
		if err != nil {
			return nil, err
		}
		dir, err := s.folder(g.key(target), func(t *tree) error {
			return checkout{store: s, tree: t, submodules: g.Submodules}.write(ctx, g.URL, target)
		})
		if err != nil {
			return nil, err
		}
		remote := g.remote(target)
		return s.add(&Download{Path: dir, remote: remote, moves: target.Moves}, remote.URL+"@"+remote.Revision), nil
	})
}

// key names the folder of a commit in the cache.
func (g Git) key(t target) string {
	repository := strings.TrimSuffix(strings.TrimSuffix(g.URL, "/"), ".git")
	return fmt.Sprint("commit ", repository, " ", t.Commit, " ", g.Submodules)
}

func (g Git) remote(t target) resolve.Remote {
	revision := strings.TrimPrefix(strings.TrimPrefix(g.Revision, branches), tags)
	return resolve.Remote{URL: redact.Text(g.URL), Revision: revision, Commit: t.Commit}
}

// IsIn reports whether a clone has the download's commit. Of gitDir, only the objects are read.
func (d *Download) IsIn(ctx context.Context, gitDir string) bool {
	objects := filepath.Join(gitDir, "objects")
	if _, err := os.Stat(objects); err != nil || d.remote.Commit == "" {
		return false
	}
	repo, err := newRepository(ctx, len(d.remote.Commit) == 2*sha256.Size)
	if err != nil {
		return false
	}
	defer repo.remove()
	if os.WriteFile(filepath.Join(repo.dir, "objects", "info", "alternates"), []byte(objects), 0o600) != nil {
		return false
	}
	_, err = repo.output(ctx, "cat-file", "-e", d.remote.Commit+"^{commit}")
	return err == nil
}

var (
	fullCommit  = regexp.MustCompile(`^([0-9a-fA-F]{40}|[0-9a-fA-F]{64})$`)
	shortCommit = regexp.MustCompile(`^[0-9a-fA-F]{7,39}$`)
	// scpStyle is [user@]host:path. A host of one letter would be a drive, and two colons name a program.
	scpStyle = regexp.MustCompile(`^(\w[\w.-]*@)?\w[\w.-]+:[\w~/.][^:]*$`)
	sshName  = regexp.MustCompile(`^[\w:][\w.:-]*$`)

	errNotGitURL = errors.New("it is not the https or ssh address of a Git repository")
)

// checkURL lets through only the addresses of other machines.
// The user's own insteadOf may still lead to a folder, so the path cannot go up either.
func (s *Store) checkURL(address string) error {
	unescaped, err := url.PathUnescape(address)
	goesUp := slices.Contains(strings.FieldsFunc(unescaped, func(r rune) bool { return r == '/' || r == ':' }), "..")
	if err != nil || goesUp || strings.ContainsFunc(unescaped, func(r rune) bool { return r < ' ' || r == '\\' }) {
		return errNotGitURL
	}
	if !strings.Contains(address, "://") && scpStyle.MatchString(address) {
		return nil
	}
	parsed, err := url.Parse(address)
	if err != nil || !sshName.MatchString(parsed.Hostname()) {
		return errNotGitURL
	}
	switch scheme, _, _ := strings.Cut(address, "://"); {
	case scheme == "http" && s.Client != nil:
		return s.Client.CheckScheme(parsed)
	case scheme == "http", scheme == "https":
		return nil
	case scheme == "ssh" && sshName.MatchString(cmp.Or(parsed.User.Username(), "git")):
		return nil
	}
	return errNotGitURL
}

// target is what a revision stands for.
type target struct {
	// Commit is abbreviated if the revision is.
	Commit string
	// Tag is the object of an annotated tag. A server need not serve its commit by name.
	Tag   string
	Moves bool
}

func (s *Store) resolve(ctx context.Context, g Git) (target, error) {
	if fullCommit.MatchString(g.Revision) {
		return target{Commit: strings.ToLower(g.Revision)}, nil
	}
	name := fmt.Sprintf("revision %q %q %t %t", g.URL, g.Revision, g.Range, g.BranchFirst)
	isCurrent := func(t target) bool { return s.isCurrent(g.key(t), g.remote(t)) }
	return remember(s, name, isCurrent, func() (target, error) { return s.lookUp(ctx, g) })
}

func (s *Store) lookUp(ctx context.Context, g Git) (target, error) {
	listed, err := s.listRefs(ctx, g.URL)
	if err != nil {
		return target{}, err
	}
	if tag := highest(listed.tags(), g.Revision); g.Range && tag != "" {
		found := listed[tags+tag]
		found.Moves = IsRange(g.Revision)
		return found, nil
	}
	prefixes := []string{"", "refs/", tags, branches}
	if g.BranchFirst {
		prefixes = []string{"", "refs/", branches, tags}
	}
	for _, prefix := range prefixes {
		if found, exists := listed[prefix+g.Revision]; exists {
			return found, nil
		}
	}
	if shortCommit.MatchString(g.Revision) {
		return target{Commit: strings.ToLower(g.Revision)}, nil
	}
	return target{}, scan.Undeployable(fmt.Errorf("the repository has no revision %q", g.Revision))
}

// refs holds the references of a repository, by their full names.
type refs map[string]target

func (s *Store) listRefs(ctx context.Context, address string) (refs, error) {
	return s.refs.Do(address, func() (refs, error) {
		out, err := listRemote(ctx, address)
		return parseRefs(string(out)), err
	})
}

func parseRefs(listing string) refs {
	listed := refs{}
	for line := range strings.Lines(listing) {
		object, name, _ := strings.Cut(strings.TrimSpace(line), "\t")
		name, peeled := strings.CutSuffix(name, "^{}")
		switch {
		case !fullCommit.MatchString(object):
		case peeled:
			listed[name] = target{Commit: object, Tag: listed[name].Commit}
		default:
			listed[name] = target{Commit: object, Moves: !strings.HasPrefix(name, tags)}
		}
	}
	return listed
}

func (r refs) tags() (names []string) {
	for _, name := range slices.Sorted(maps.Keys(r)) {
		if tag, isTag := strings.CutPrefix(name, tags); isTag {
			names = append(names, tag)
		}
	}
	return names
}

// highest returns the tag with the highest version in a range, or "".
func highest(tags []string, versions string) (chosen string) {
	constraint, err := semver.NewConstraint(versions)
	if err != nil {
		return ""
	}
	var best *semver.Version
	for _, tag := range tags {
		version, err := semver.NewVersion(tag)
		if err == nil && constraint.Check(version) && (best == nil || version.GreaterThan(best)) {
			chosen = tag
			best = version
		}
	}
	return chosen
}
