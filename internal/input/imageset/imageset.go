// Package imageset reads oc-mirror's ImageSetConfiguration, with the meaning that oc-mirror v2 gives it.
package imageset

import (
	"context"
	"fmt"
	"math"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/pinmirror/pinmirror/internal/catalog"
	"github.com/pinmirror/pinmirror/internal/document"
	"github.com/pinmirror/pinmirror/internal/input/helm/chart"
	"github.com/pinmirror/pinmirror/internal/input/helm/render"
	"github.com/pinmirror/pinmirror/internal/release"
	"github.com/pinmirror/pinmirror/internal/scan"
)

const apiVersion = "mirror.openshift.io/v2alpha1"

// Reader reads configurations among the inputs. It returns their images, and keeps what else they ask for.
type Reader struct {
	// Named are the inputs as they were given.
	// A configuration is read only if it is one of them, since it describes a complete mirror.
	Named []string
	// Charts returns the store for the charts of a configuration.
	Charts func() (*chart.Store, error)
	// Cluster gives the Kubernetes version and API versions to render them for.
	Cluster render.Options

	mu          sync.Mutex
	requests    []catalog.Request
	releases    []release.Request
	archiveSize int64
	refusals    scan.Problems
}

// Requests returns what the configurations ask of catalogs.
func (r *Reader) Requests() []catalog.Request {
	return slices.SortedStableFunc(slices.Values(r.requests), func(a, b catalog.Request) int {
		return strings.Compare(a.Catalog, b.Catalog)
	})
}

// ArchiveSize returns the least archiveSize of the configurations in bytes, or 0.
func (r *Reader) ArchiveSize() int64 { return r.archiveSize }

// Refused returns the faults of the configurations that were refused, or nil.
// A run must not go on without one, since pruning would drop all that the configuration asks for.
func (r *Reader) Refused() error { return r.refusals.Err() }

// ClaimsObject reports whether an object is an ImageSetConfiguration.
// oc-mirror reads one without an apiVersion too.
func (*Reader) ClaimsObject(object *document.Node) bool {
	if object.Get("kind").Text() != "ImageSetConfiguration" {
		return false
	}
	version := object.GetFold("apiVersion").Text()
	return version == "" || strings.HasPrefix(version, "mirror.openshift.io/")
}

// ReadObject returns the additional images of a configuration and those of its charts.
func (r *Reader) ReadObject(ctx context.Context, scanner *scan.Scanner, object *document.Node) scan.Batch {
	c := &config{}
	if !slices.ContainsFunc(r.Named, func(name string) bool { return filepath.Clean(name) == object.File().Name }) {
		c.warn(object, "this ImageSetConfiguration is ignored, so its images and operators are not included",
			"to use it, give this file itself as an input, not only its folder")
		return c.Batch
	}
	if storage := object.GetFold("storageConfig"); storage != nil {
		c.fail(storage, "storageConfig belongs to oc-mirror v1, which gives the other fields another meaning too",
			"check them against "+apiVersion+", and remove it")
		return r.refuse(c.Problems)
	}
	if version := object.GetFold("apiVersion"); version != nil && version.Text() != apiVersion {
		c.warn(version, version.Text()+" is read as oc-mirror v2 reads it, and not as v1 does", "write "+apiVersion)
	}
	c.fields(object, "", "kind", "apiVersion", "archiveSize", "mirror")
	mirror := c.fields(object.GetFold("mirror"), "mirror",
		"platform", "operators", "additionalImages", "blockedImages", "helm", "samples")
	size := c.archiveSize(object.GetFold("archiveSize"))
	blocked := c.blocked(mirror)
	requests := c.operators(mirror, "mirror", blocked)
	releases := c.releases(mirror, "mirror", blocked)
	c.additionalImages(scanner, mirror, "mirror")
	charts := c.charts(mirror, "mirror")
	if c.Problems.Err() != nil {
		return r.refuse(c.Problems)
	}
	if samples := mirror.GetFold("samples"); len(samples.Items()) > 0 {
		c.warn(samples, "mirror.samples is ignored, as it is by oc-mirror", "list those images under additionalImages")
	}
	c.Add(r.scanCharts(ctx, scanner, charts))
	blocked.Apply(c.Sites)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.requests = append(r.requests, requests...)
	r.releases = append(r.releases, releases...)
	if r.archiveSize == 0 || size > 0 && size < r.archiveSize {
		r.archiveSize = size
	}
	return c.Batch
}

// refuse records the faults of a configuration, and returns them without any of its images.
func (r *Reader) refuse(problems scan.Problems) scan.Batch {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.refusals = append(r.refusals, problems...)
	return scan.Failed(problems...)
}

func (c *config) archiveSize(n *document.Node) int64 {
	if n.IsNull() {
		return 0
	}
	const gibibyte = 1 << 30
	size, err := strconv.ParseInt(n.Text(), 10, 64)
	if err != nil || size < 0 || size > math.MaxInt64/gibibyte {
		c.fail(n, "archiveSize must be a whole number of GiB", "")
	}
	return size * gibibyte
}

func (c *config) blocked(mirror *document.Node) (blocked catalog.Blocked) {
	for _, item := range c.list(mirror, "mirror.blockedImages", "name") {
		pattern, err := regexp.Compile(item.GetFold("name").Text())
		if err != nil {
			c.fail(item, fmt.Sprintf("the name is not a valid regular expression: %v", err), "")
			continue
		}
		blocked = append(blocked, pattern)
	}
	return blocked
}

// additionalImages are never pinned here, since what pulls them would go on doing so by tag.
func (c *config) additionalImages(scanner *scan.Scanner, section *document.Node, path string) {
	for _, item := range c.list(section, path+".additionalImages", "name", "targetRepo", "targetTag", "platforms") {
		name := item.GetFold("name")
		site := &scan.Site{
			File: name.File().Name, Line: name.Line(), Rule: "additional-image",
			Text: strings.TrimPrefix(name.Text(), "docker://"), Certainty: scan.Sure, Form: scan.Unwritten,
		}
		scanner.Classify(site)
		site.SetTarget(c.target(item, path+".additionalImages[]", "targetRepo"))
		if site.Ref.Repo.Host == "" {
			c.fail(name, fmt.Sprintf("%q is not a valid image reference", name.Text()), "")
		}
		c.Sites = append(c.Sites, site)
	}
}
