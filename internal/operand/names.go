package operand

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/opencontainers/go-digest"

	"github.com/pinmirror/pinmirror/internal/scan"
	"github.com/pinmirror/pinmirror/resolve/ref"
)

// name is text that may be an image, or a repository to which the code adds a version.
type name struct {
	image ref.Ref
	// prefix and suffix stand around the tag, as in "app:v%s-slim".
	prefix, suffix string
	// guess says that much other text has this shape. It is dropped in silence unless a registry confirms it.
	guess bool
	// namespace is the text that was put before it, if any.
	namespace string
	// hasUnknownTag says that a tag is added to it, so that no other image of the repository stands for this one.
	hasUnknownTag bool
}

// version is text that may be a tag or a digest.
type version struct {
	tag    string
	digest digest.Digest
	// weak says that much other text has this shape, as "v1" has. It counts only right beside a name.
	weak bool
}

var (
	// release matches 1.2, v1.2.3-rc.1, 8-alpine, ubi9-16.4-0, and a date such as RELEASE.2024-05-01T01-11-10Z.
	release = regexp.MustCompile(`^([A-Za-z][\w-]*[-_.])?v?\d+(\.\d+|-[a-z]{3}|-\d\d-\d\d)[\w.-]*$`)
	// weakTag matches a number, a commit, and the usual names of moving tags.
	weakTag   = regexp.MustCompile(`^(v?\d+|(sha-)?[0-9a-f]{7,40}|latest|stable|main|master|alpine|edge|nightly)$`)
	ipAddress = regexp.MustCompile(`^\d+(\.\d+){3}`)
	// verb is where fmt puts a value.
	verb = regexp.MustCompile(`%[svd]`)
)

// parseVersion also takes the forms to which the compiler joins a separator: ":v1.2" and "%s@sha256:…".
func parseVersion(text string) (_ version, ok bool) {
	text = strings.TrimPrefix(text, "%s")
	text, separated := strings.CutPrefix(text, ":")
	if i := strings.Index(text, "sha256:"); i >= 0 {
		d := digest.Digest(text[i:])
		tag := strings.TrimSuffix(text[:i], "@")
		return version{digest: d}, d.Validate() == nil && (tag == "" || isTag(tag))
	}
	if d := digest.NewDigestFromEncoded(digest.SHA256, text); len(text) == 64 && d.Validate() == nil {
		return version{digest: d, weak: true}, true
	}
	return version{tag: text, weak: !isRelease(text)}, isTag(text) && (!separated || !isPort(text))
}

func isPort(tag string) bool { return len(tag) > 2 && strings.Trim(tag, "0123456789") == "" }

func isRelease(tag string) bool {
	return release.MatchString(tag) && !ipAddress.MatchString(tag) && !strings.HasPrefix(tag, "go1.")
}

func isTag(text string) bool {
	const longest = 128
	return len(text) <= longest && (isRelease(text) || weakTag.MatchString(text))
}

// officialImages are the one-word names that count with a plain number for their tag, or with their tag apart.
var officialImages = strings.Fields(`alpine busybox caddy cassandra centos consul couchdb debian elasticsearch
	fedora flink haproxy httpd influxdb mariadb memcached mongo mysql nats neo4j nginx postgres rabbitmq redis
	solr telegraf traefik ubuntu varnish vault wordpress zookeeper`)

// publishers are organisations on Docker Hub whose images operators often start.
var publishers = strings.Fields(`apache bitnami bitnamilegacy calico clickhouse confluentinc curlimages datadog
	envoyproxy fluent grafana hashicorp istio jaegertracing minio natsio nginxinc oliver006 opensearchproject otel
	percona prom rancher valkey velero victoriametrics`)

// isPublished reports whether a short name is a well-known one, or lies beside an image of the inputs.
func (p parser) isPublished(repo ref.Repo) bool {
	owner, name := path.Split(repo.Path)
	if owner == "" || owner == "library/" {
		return slices.Contains(officialImages, name)
	}
	return slices.Contains(publishers, path.Clean(owner)) || p.hosts.hasNeighbour(repo)
}

// notNamespaces start media types, platforms, paths, and the errors of Go's own packages.
var notNamespaces = strings.Fields(`application text image audio video font multipart linux windows darwin
	api apis apps batch core refs tags heads sha256
	archive compress crypto database encoding go io math net os runtime`)

// sourceHosts serve code. Their paths look like repositories, and often have a version beside them.
var sourceHosts = strings.Fields("github.com gitlab.com bitbucket.org golang.org go.opentelemetry.io")

// parser tells names from other text.
type parser struct {
	hosts       hosts
	defaultHost string
}

// parseName takes a reference, a repository, or a pattern such as "repository:v%s".
func (p parser) parseName(text string) (n name, ok bool) {
	text = strings.TrimPrefix(text[strings.LastIndexByte(text, '=')+1:], "docker://")
	repo, rest := scan.SplitName(text)
	if !strings.Contains(repo, "/") && rest == "" && !slices.Contains(officialImages, repo) {
		return n, false // most text
	}
	if parts := verb.Split(rest, 2); len(parts) == 2 || slices.Contains([]string{":", ":v", "@", "@sha256:"}, rest) {
		if prefix, isTagged := strings.CutPrefix(parts[0], ":"); isTagged {
			n.prefix = prefix
			n.hasUnknownTag = true
			n.suffix, _, _ = strings.Cut(strings.Join(parts[1:], ""), "@")
		}
		text = repo
	}
	image, err := ref.ParseIn(text, p.defaultHost)
	if err != nil {
		return n, false
	}
	n.image = pulled(image)
	if ref.HasHost(text) {
		n.guess, ok = p.judgeQualified(n.image)
		return n, ok
	}
	n.guess = !strings.Contains(repo, "/") || !n.image.Pinned() && !isRelease(n.image.Tag)
	return n, isShortName(repo, n.image) || p.isPublished(n.image.Repo) && !isPort(n.image.Tag) && n.image.Tag != repo
}

// pulled drops the tag beside a digest, as a node does.
func pulled(image ref.Ref) ref.Ref {
	if image.Pinned() {
		return image.ByDigest()
	}
	return image
}

func (p parser) judgeQualified(image ref.Ref) (guess, ok bool) {
	host := image.Repo.Host
	switch {
	case isLocal(host) || slices.Contains(sourceHosts, host) || image.Repo.Path == "library/library":
		return false, false
	case looksLikeRegistry(host), p.hosts.hasNeighbour(image.Repo), image.Pinned(), isRelease(image.Tag):
		return false, true
	}
	// The domain of a label is often that of the operator's own registry.
	return true, p.hosts.has(host) || image.Tag == ""
}

// isLocal reports whether a host is on the node or in the cluster, unless it has a port, as a test's registry has.
func isLocal(host string) bool {
	name, _, _ := strings.Cut(host, ":")
	return host == "localhost" || strings.HasSuffix(name, ".svc") || strings.HasSuffix(name, ".local")
}

// isShortName tells redis:7 and bitnami/redis from localhost:8080, system:masters and text/plain.
func isShortName(written string, image ref.Ref) bool {
	first, last, nested := strings.Cut(written, "/")
	switch {
	case slices.Contains(notNamespaces, first) || strings.Contains(last, "/") || len(first) < 2:
		return false
	case image.Pinned() || isRelease(image.Tag):
		return !strings.Contains(first, ".")
	case image.Tag == "":
		return !nested || !strings.Contains(last, ".") && !apiVersion.MatchString(last)
	}
	return isTag(image.Tag) && !isPort(image.Tag) && (nested || slices.Contains(officialImages, first))
}

var apiVersion = regexp.MustCompile(`^v\d+((alpha|beta)\d+)?$`)
