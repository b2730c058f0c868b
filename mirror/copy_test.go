package mirror_test

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/opencontainers/go-digest"
	v1 "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/pinmirror/pinmirror/internal/testing/registrytest"
	"github.com/pinmirror/pinmirror/mirror"
	"github.com/pinmirror/pinmirror/resolve"
	"github.com/pinmirror/pinmirror/resolve/registry"
)

const writes = "^(POST|PUT|PATCH|DELETE) "

func TestEachBlobCrossesOnce(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ source, target quirks }{
		"Distribution":       {},
		"basic logins":       {quirks{User: "reader", Password: "s3cret"}, quirks{User: "writer", Password: "s3cret"}},
		"Quay":               {quirks{Tokens: true, RedirectBlobs: true, ReferrersAPI: true}, quirks{Quay: true, Tokens: true, User: "writer", Password: "s3cret", RedirectBlobs: true, ReferrersAPI: true, PageSize: 1}},
		"Harbor":             {target: quirks{Tokens: true, Projects: []string{"m"}, ImmutableTags: true, ReferrersAPI: true}},
		"Artifactory":        {quirks{ForbidMissing: true}, quirks{ForbidMissing: true}},
		"ECR":                {quirks{NoDigestHeader: true}, quirks{NoDigestHeader: true, PatchCreated: true, Repositories: []string{"m/team/a", "m/team/b"}}},
		"registry.k8s.io":    {source: quirks{RedirectManifests: true, RedirectBlobs: true}},
		"no HTTP/2":          {quirks{NoHTTP2: true}, quirks{NoHTTP2: true}},
		"no Range":           {source: quirks{NoRange: true, RedirectBlobs: true}},
		"no mount":           {target: quirks{NoMount: true}},
		"one scope a token":  {quirks{Tokens: true, OneScope: true}, quirks{Tokens: true, OneScope: true}},
		"no mount, redirect": {target: quirks{NoMount: true, RedirectBlobs: true, Tokens: true}},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, c.source, c.target)
			payload := w.publishPair()
			report := w.copy(mirror.Options{})
			const probes = 3 // of one byte, for each large blob
			served := w.source.Traffic().BlobBytes
			w.expect(report.Bytes == payload && served <= payload+probes, "payload %d, reported %d, served %d", payload, report.Bytes, served)
			w.must(w.verify(mirror.VerifyOptions{Deep: true}).Err())

			w.target.Traffic()
			again := w.copy(mirror.Options{})
			source := w.source.Traffic()
			w.expect(source.Count("^GET .*/(blobs|manifests)/") == 0, "a second run reads content: %v", source.Requests)
			w.expect(w.target.Traffic().Count(writes) == 0 && !again.Outcomes[0].Copied, "a second run writes")
		})
	}
}

func TestOnePingAndOneTokenForEachRepository(t *testing.T) {
	w := newWorld(t, quirks{Tokens: true}, quirks{})
	w.publishPair()
	w.copy(mirror.Options{})
	traffic := w.source.Traffic()
	w.expect(traffic.Count("^GET /v2/$") == 1 && traffic.Count("^GET /token.*scope=") == 2 && traffic.Count("^GET /token") == 3, "requests: %v", traffic.Requests)
}

func TestEveryManifestSurvivesTheCollectionOfUntaggedOnes(t *testing.T) {
	w := newWorld(t, quirks{}, quirks{})
	image := registrytest.MultiArch("a", 100)
	w.publish("a", "", image)
	w.copy(mirror.Options{})
	w.target.CollectUntagged()
	w.must(w.target.Holds("m/a", image))
}

func TestOneFailureStopsNoOtherImage(t *testing.T) {
	w := newWorld(t, quirks{}, quirks{})
	broken := registrytest.MultiArch("broken", 100)
	gone := w.publish("broken", "v1", broken)
	w.source.Remove("broken", broken.Children[1].Digest)
	w.publishPair()
	report, err := w.try(mirror.Options{})
	w.expectError(err, gone.String(), "404")
	w.expect(len(report.Arrived()) == 2 && !slices.Contains(report.Arrived(), resolve.Image{Ref: gone}), "arrived: %v", report.Arrived())
	w.expect(w.target.Tags("m/broken")[mirror.DigestTag(gone.Digest)] == "", "a broken image has its digest tag")
}

func TestARunThatDiesAtAnyWriteIsFinishedByTheNext(t *testing.T) {
	t.Parallel()
	for writesBefore := range int64(22) {
		t.Run("", func(t *testing.T) {
			w := newWorld(t, quirks{}, quirks{})
			image := registrytest.MultiArch("a", 100)
			w.publish("a", "v1", image)
			signature := registrytest.NewArtifact("application/x-sig", nil, "signed")
			w.source.Put("a", registrytest.CosignTag(image.Digest, ".sig"), signature)
			ctx, kill := context.WithCancel(t.Context())
			defer kill()
			var seen atomic.Int64
			w.target.SetFault(registrytest.On(writes, -1, func(rw http.ResponseWriter, req *http.Request, next http.Handler) {
				if seen.Add(1) > writesBefore {
					kill()
					panic(http.ErrAbortHandler)
				}
				next.ServeHTTP(rw, req)
			}))
			_, err := mirror.Copy(ctx, w.client(false), w.client(true), w.images, mirror.Options{Place: w.mapping.Repo})
			w.expect(errors.Is(err, context.Canceled), "the run did not die: %v", err)
			w.target.SetFault(nil)
			w.copy(mirror.Options{})
			tags := w.target.Tags("m/a")
			w.expect(tags["v1"] == image.Digest && tags[registrytest.CosignTag(image.Digest, ".sig")] == signature.Digest, "tags: %v", tags)
		})
	}
}

func TestATagMovesOnlyForAnImageThatIsPulledByIt(t *testing.T) {
	w := newWorld(t, quirks{}, quirks{})
	old := w.publish("a", "v1", registrytest.MultiArch("old", 100))
	w.copy(mirror.Options{})
	w.images = nil
	current := w.publish("a", "v1", registrytest.MultiArch("new", 100))
	report := w.copy(mirror.Options{})
	w.expect(w.target.Tags("m/a")["v1"] == old.Digest && report.Outcomes[0].MovedFrom == "", "a pinned input moved the tag")

	w.images = []resolve.Image{{Ref: old}, {Ref: current, ByTag: true}}
	w.expect(errors.Is(w.verify(mirror.VerifyOptions{}).Err(), mirror.ErrMissing), "verify passes a tag that names another image")
	report = w.copy(mirror.Options{})
	moved := slices.IndexFunc(report.Outcomes, func(o mirror.Outcome) bool { return o.MovedFrom == old.Digest })
	w.expect(w.target.Tags("m/a")["v1"] == current.Digest && moved >= 0, "the tag did not move, or that is not reported")
}

func TestDryRunCountsAndWritesNothing(t *testing.T) {
	w := newWorld(t, quirks{}, quirks{})
	payload := w.publishPair()
	report, err := w.try(mirror.Options{DryRun: true})
	w.must(err)
	w.expect(report.Bytes == payload && w.source.Traffic().BlobBytes == 0 && w.target.Traffic().Count(writes) == 0, "totals: %+v", report.Totals)
}

func TestVerifyFindsWhatRepairMends(t *testing.T) {
	w := newWorld(t, quirks{}, quirks{})
	layer := registrytest.RandomLayer("a", 100)
	index := registrytest.NewIndex(registrytest.NewImage("amd64", v1.ImageConfig{}, layer), registrytest.NewImage("arm64", v1.ImageConfig{}))
	w.publish("a", "v1", index)
	w.copy(mirror.Options{})
	for _, lost := range []digest.Digest{layer.Digest, index.Children[1].Digest, index.Digest} {
		w.target.Remove("m/a", lost)
		err := w.verify(mirror.VerifyOptions{}).Err()
		w.expect(errors.Is(err, mirror.ErrMissing) && strings.Contains(err.Error(), lost.Encoded()[:12]), "without %s: %v", lost, err)
		w.expect(w.copy(mirror.Options{Repair: true}).Outcomes[0].Copied, "the repair is not reported")
	}
	w.source.Close()
	w.target.Damage("m/a", layer.Digest)
	w.must(w.verify(mirror.VerifyOptions{}).Err())
	w.expect(errors.Is(w.verify(mirror.VerifyOptions{Deep: true}).Err(), registry.ErrCorrupt), "a flipped bit passes a deep check")
}

func TestVerifyAsksOnlyForTheSignatureTagsThatAreListed(t *testing.T) {
	for name, c := range map[string]struct {
		fault   registrytest.Fault
		lookups int
	}{
		"a list":  {lookups: 1},
		"no list": {on("/tags/list", -1, answer(http.StatusMethodNotAllowed, "UNSUPPORTED")), 12},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, quirks{}, quirks{})
			image := registrytest.MultiArch("a", 100)
			w.publish("a", "v1", image)
			w.source.Put("a", registrytest.CosignTag(image.Digest, ".sig"), signature("x"))
			w.copy(mirror.Options{})
			w.target.SetFault(c.fault)
			w.target.Traffic()
			outcome := w.verify(mirror.VerifyOptions{}).Outcomes[0]
			lookups := w.target.Traffic().Count(`^HEAD .*/manifests/sha256-\w+\.`)
			w.expect(outcome.Err == nil && outcome.Signatures == 1 && lookups == c.lookups,
				"%v, %d signatures, %d look-ups", outcome.Err, outcome.Signatures, lookups)
		})
	}
}

func TestABlobCollectedDuringTheRunIsSentAgain(t *testing.T) {
	t.Parallel()
	for name, target := range map[string]quirks{"Distribution": {}, "Quay": quay} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, quirks{}, target)
			layer := registrytest.RandomLayer("a", 100)
			w.publish("a", "v1", registrytest.NewImage("amd64", v1.ImageConfig{}, layer))
			w.target.SetFault(on("^PUT .*/manifests/", 1, func(rw http.ResponseWriter, req *http.Request, next http.Handler) {
				w.target.Remove("m/a", layer.Digest)
				next.ServeHTTP(rw, req)
			}))
			w.copy(mirror.Options{})
		})
	}
}

func TestUnusualManifestsAreCopiedExactlyOrFailedByName(t *testing.T) {
	w := newWorld(t, quirks{}, quirks{})
	w.publish("chart", "1.0.0", registrytest.NewArtifact("application/vnd.cncf.helm.chart.content.v1.tar+gzip", nil, "a chart", ""))
	w.publish("nested", "v1", registrytest.NewIndex(registrytest.MultiArch("a", 100), registrytest.NewIndex()))
	w.copy(mirror.Options{})

	w.publish("ancient", "v1", registrytest.Raw("application/vnd.docker.distribution.manifest.v1+prettyjws", []byte(`{"schemaVersion": 1, "fsLayers": []}`)))
	foreign := registrytest.RandomLayer("windows", 100)
	foreign.URLs = []string{"https://downloads.example.com/base"}
	w.publish("windows", "v1", registrytest.NewImage("amd64", v1.ImageConfig{}, foreign))
	w.source.Remove("windows", foreign.Digest)
	report, err := w.try(mirror.Options{})
	w.expectError(err, "/ancient:v1@", "schema 1", "/windows:v1@", "is foreign", "downloads.example.com")
	w.expect(len(report.Arrived()) == 2, "arrived: %v", report.Arrived())
}

func TestPlatforms(t *testing.T) {
	t.Parallel()
	attested := func(image *registrytest.Image) *registrytest.Image {
		attestation := registrytest.NewArtifact("application/vnd.in-toto+json", nil, "about "+image.Digest.String())
		attestation.Platform = &v1.Platform{OS: "unknown", Architecture: "unknown"}
		attestation.Annotations = map[string]string{"vnd.docker.reference.digest": image.Digest.String()}
		return attestation
	}
	group := registrytest.MultiArch("a", 100).Children
	index := registrytest.NewIndex(group[0], group[1], attested(group[0]), attested(group[1]))
	arm, _ := mirror.ParsePlatforms([]string{"linux/arm64/v8"})

	t.Run("sparse", func(t *testing.T) {
		w := newWorld(t, quirks{}, quirks{SparseIndexes: true})
		w.publish("a", "v1", index)
		_, err := w.try(mirror.Options{Platforms: arm})
		w.must(err)
		for i, child := range index.Children {
			w.expect((w.target.Holds("m/a", child) == nil) == (i%2 == 1), "child %d is wrongly there or absent", i)
		}
		w.expect(w.target.Tags("m/a")["v1"] == index.Digest, "the index lost its digest")
		w.must(w.verify(mirror.VerifyOptions{Platforms: arm}).Err())
		w.expect(w.verify(mirror.VerifyOptions{}).Err() != nil, "a sparse index passes for a whole one")
		report, err := w.try(mirror.Options{Platforms: arm})
		w.expect(err == nil && !report.Outcomes[0].Copied, "a second run copies: %v", err)
		w.copy(mirror.Options{}) // a run for all platforms does not trust the sparse index
	})
	t.Run("refused before copying", func(t *testing.T) {
		w := newWorld(t, quirks{}, quirks{})
		w.publish("a", "v1", index)
		_, err := w.try(mirror.Options{Platforms: arm})
		w.expectError(err, "refuses an index that lacks platforms")
		w.expect(w.source.Traffic().BlobBytes == 0, "blobs were read")
	})
	t.Run("none matches", func(t *testing.T) {
		w := newWorld(t, quirks{}, quirks{SparseIndexes: true})
		w.publish("a", "v1", index)
		_, err := w.try(mirror.Options{Platforms: mirror.Platforms{{OS: "linux", Architecture: "s390x"}}})
		w.expectError(err, "only for linux/amd64, linux/arm64")
	})
}
