// Package operand finds the images that only an operator's own image names, in its program or in its manifests.
//
// What an image holds is a stranger's text, and most of it only looks like a reference.
// So a name counts once a registry has confirmed it, and only known registries are asked. Nothing is run.
package operand

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/opencontainers/go-digest"

	"github.com/pinmirror/pinmirror/internal/advice"
	"github.com/pinmirror/pinmirror/internal/catalog/layers"
	"github.com/pinmirror/pinmirror/internal/concurrent/memo"
	"github.com/pinmirror/pinmirror/internal/concurrent/parallel"
	"github.com/pinmirror/pinmirror/internal/scan"
	"github.com/pinmirror/pinmirror/mirror"
	"github.com/pinmirror/pinmirror/mirror/mapping"
	"github.com/pinmirror/pinmirror/resolve"
	"github.com/pinmirror/pinmirror/resolve/ref"
	"github.com/pinmirror/pinmirror/resolve/registry"
)

// Scope says whose images are read.
type Scope uint8

// The scopes.
const (
	// Undeclared is the containers of each CSV that does not declare itself fit for disconnected use.
	Undeclared Scope = iota
	// All is those of every CSV and every other workload.
	All
	None
)

// Earlier is what earlier runs have left.
type Earlier struct {
	// Locks hold the readings of those runs.
	Locks []*resolve.Lock
	// Images may have an operator's layers, at Place. Either may be nil.
	Images mirror.Source
	Place  mirror.Placement
}

// Finder adds operands to what a scan has found. It reads each image once, and is safe for concurrent use.
type Finder struct {
	Scope Scope
	Store *layers.Store
	// Source is asked whether an image exists. It should remember its answers.
	Source resolve.Source
	// Inputs are the sites of the whole job. Their registries may be asked.
	Inputs          []*scan.Site
	Exceptions      scan.Exceptions
	DefaultRegistry string
	Relocation      *mapping.Relocation
	// Platforms are those that the job copies.
	Platforms mirror.Platforms
	// Earlier is called once there is an image to read. It must be set, and return the same each time.
	Earlier func() Earlier
	// RecallOnly reads no image, and takes what Earlier knows.
	RecallOnly bool
	// IgnoreAbsent passes over an operator that its registry does not serve, since a copy of it fails anyway.
	IgnoreAbsent bool

	setUp    sync.Once
	hosts    hosts
	added    map[ref.Repo]bool // by the user, one by one
	limits   limits
	readings memo.Map[readingKey, *reading]

	mu       sync.Mutex
	done     map[readingKey]*reading
	operands map[ref.Ref]bool
}

type readingKey struct {
	image   ref.Ref
	command string
}

// reading is a result, with the failure of each look-up that left an operand unproven and may work the next time.
type reading struct {
	resolve.Reading
	unanswered map[ref.Repo]error
}

// container is one whose image is to be read. csv is nil in any other workload.
type container struct {
	*scan.Site
	csv *scan.CSV
}

var errNotRecorded = errors.New("no lock or record has them")

// Add appends a site for each operand to found and to its CSV, and a problem for each image that cannot be read.
func (f *Finder) Add(ctx context.Context, found *scan.Found) {
	containers := f.containers(found)
	if len(containers) == 0 {
		return
	}
	f.setUp.Do(f.readInputs)
	allowed := f.hosts.with(found.Sites)
	results := parallel.Map(imagesInFlight, containers, func(c container) scan.Found {
		return f.findAll(ctx, c, allowed)
	})
	for i, result := range results {
		found.Add(result)
		if csv := containers[i].csv; csv != nil {
			csv.Sites = append(csv.Sites, result.Sites...)
		}
	}
}

// HasOperators reports whether [Finder.Add] has any image to search.
func (f *Finder) HasOperators(found *scan.Found) bool { return len(f.containers(found)) > 0 }

func (f *Finder) readInputs() {
	f.hosts = hosts{}.with(f.Inputs)
	f.limits = newLimits()
	f.done = map[readingKey]*reading{}
	f.operands = map[ref.Ref]bool{}
	f.added = map[ref.Repo]bool{}
	for _, site := range f.Inputs {
		if site.Form == scan.Unwritten && !site.IsSkipped() {
			f.added[site.Ref.Repo] = true
		}
	}
}

func (f *Finder) containers(found *scan.Found) (containers []container) {
	if f.Scope == None || f.Scope == Undeclared && len(found.CSVs) == 0 {
		return nil
	}
	csvs := map[*scan.Site]*scan.CSV{}
	for _, csv := range found.CSVs {
		for _, site := range csv.Sites {
			csvs[site] = csv
		}
	}
	for _, site := range found.Sites {
		csv := csvs[site]
		switch {
		case site.IsSkipped() || site.Kind != "":
		case csv != nil && site.Launch != nil && (f.Scope == All || csv.DisconnectedClaim() == nil),
			csv == nil && f.Scope == All && (site.Launch != nil || isListed(site)):
			containers = append(containers, container{site, csv})
		}
	}
	return containers
}

// isListed reports whether a site may be the image of a workload that the inputs do not show, as one in a list may.
func isListed(site *scan.Site) bool {
	return site.Certainty == scan.Sure && site.Role == scan.NoRole &&
		site.Form != scan.DigestOnly && site.Rule != "lock"
}

func (f *Finder) find(ctx context.Context, c container, allowed hosts) (found scan.Found) {
	image := f.Relocation.Trace(c.Ref)
	image.Digest = cmp.Or(c.RunningDigest(), image.Digest)
	if !image.Pinned() {
		d, err := f.Source.Digest(ctx, image.ByTag())
		if err != nil {
			return f.unread(c, lookupError{err})
		}
		image.Digest = d
	}
	launch := cmp.Or(c.Launch, &scan.Launch{})
	// The key outlives the text of a bundle, and must not hold it in memory.
	key := readingKey{image.Repo.At(digest.Digest(strings.Clone(image.Digest.String()))), commandHash(launch)}
	result, err := f.readings.Do(key, func() (*reading, error) { return f.recallOrRead(ctx, key, launch, allowed) })
	if err != nil {
		return f.unread(c, err)
	}
	found = f.sites(ctx, c, result, allowed)
	f.note(key, result, found.Sites)
	return found
}

// lookupError is the failure to resolve an operator's own tag.
type lookupError struct{ error }

func (e lookupError) Unwrap() error { return e.error }

func (f *Finder) unread(c container, err error) scan.Found {
	failsAnyway := errors.As(err, new(lookupError)) || isAbsent(err) || errors.Is(err, layers.ErrNotInSource)
	if f.IgnoreAbsent && failsAnyway {
		return scan.Found{}
	}
	problem := c.Problem(fmt.Sprintf("its operands are not known: %v", err), "")
	problem.Err = err
	isNew := errors.Is(err, errNotRecorded)
	problem.Warning = f.Scope == Undeclared && (isNew || isPastLimit(err))
	fix := advice.Image.To("add each image that it starts", "")
	if isNew && problem.Warning {
		fix = advice.Operands.To("read its image", "")
	}
	return scan.Found{Problems: scan.Problems{problem.With(fix, advice.Operands.To("read no operator", "false"))}}
}

// isAbsent takes a refusal as an answer too, since many registries refuse to say that a repository does not exist.
func isAbsent(err error) bool {
	return errors.Is(err, registry.ErrNotFound) || errors.Is(err, registry.ErrDenied)
}

func (f *Finder) recallOrRead(ctx context.Context, key readingKey, launch *scan.Launch, allowed hosts,
) (*reading, error) {
	for _, lock := range f.Earlier().Locks {
		for _, known := range lock.DetailsOf(key.image).Readings {
			if known.Command == key.command && (known.Reader == readerVersion || f.RecallOnly) {
				return &reading{Reading: known}, nil
			}
		}
	}
	if f.RecallOnly {
		return nil, errNotRecorded
	}
	return f.read(ctx, key, launch, allowed)
}

func (f *Finder) note(key readingKey, result *reading, sites []*scan.Site) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.done[key] = result
	for _, site := range sites {
		if !site.IsSkipped() {
			f.operands[site.Ref] = true
		}
	}
}

// Record notes in a lock what was found in each image, unless a registry failed to answer.
func (f *Finder) Record(lock *resolve.Lock) {
	for key, result := range f.done {
		if len(result.unanswered) == 0 {
			lock.Describe(key.image, resolve.Details{Readings: []resolve.Reading{result.Reading}})
		}
	}
}

// Summary counts the images that were searched, and the operands that are needed.
type Summary struct {
	Operators, Operands int
	// Unsupported is as in [resolve.Reading].
	Unsupported []ref.Repo
}

// Summary covers all calls of [Finder.Add] so far.
func (f *Finder) Summary() Summary {
	images := map[ref.Ref]bool{}
	unsupported := map[ref.Repo]bool{}
	for key, result := range f.done {
		images[key.image] = true
		if result.Unsupported {
			unsupported[key.image.Repo] = true
		}
	}
	return Summary{len(images), len(f.operands), slices.SortedFunc(maps.Keys(unsupported), ref.CompareRepos)}
}
