// Package releasetest publishes made-up releases of OpenShift, with an update service and a store of signatures.
package releasetest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/opencontainers/go-digest"
	v1 "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/pinmirror/pinmirror/internal/testing/registrytest"
	"github.com/pinmirror/pinmirror/internal/testing/signingtest"
	"github.com/pinmirror/pinmirror/resolve"
	"github.com/pinmirror/pinmirror/resolve/ref"
)

// The paths of Red Hat's repositories.
const (
	ReleasePath   = "openshift-release-dev/ocp-release"
	ComponentPath = "openshift-release-dev/ocp-v4.0-art-dev"
)

// Graph returns an update graph. Each word is a version, an edge FROM>TO, or a conditional edge FROM>TO?RISK.
// The risk Always applies to every cluster.
func Graph(payload func(version string) string, words ...string) []byte {
	type object = map[string]any
	var versions []string
	nodes, edges, conditional := []object{}, [][2]int{}, []object{}
	position := func(version string) int {
		if !slices.Contains(versions, version) {
			versions = append(versions, version)
			nodes = append(nodes, object{"version": version, "payload": payload(version)})
		}
		return slices.Index(versions, version)
	}
	for _, word := range words {
		pair, risk, isConditional := strings.Cut(word, "?")
		from, to, isEdge := strings.Cut(pair, ">")
		position(from)
		if isEdge && !isConditional {
			edges = append(edges, [2]int{position(from), position(to)})
		} else if isEdge {
			position(to)
			rule := object{"type": "PromQL", "promql": object{"promql": "up"}}
			if risk == "Always" {
				rule = object{"type": risk}
			}
			risks := []object{{"name": risk, "message": "It\nbreaks.", "url": "https://example.com/" + risk}}
			risks[0]["matchingRules"] = []object{rule}
			conditional = append(conditional, object{"edges": []object{{"from": from, "to": to}}, "risks": risks})
		}
	}
	return mustJSON(object{"version": 1, "nodes": nodes, "edges": edges, "conditionalEdges": conditional})
}

// Unpublished is the payload of a version that no registry has.
func Unpublished(version string) string {
	return "registry.example.com/unpublished@" + digest.FromString(version).String()
}

// Service is an update service and a store of signatures, without TLS.
type Service struct {
	*httptest.Server
	Key *signingtest.GPG

	t        testing.TB
	files    sync.Map
	payloads map[[2]string]string
}

// StartService starts one that has the graph's data, and no channel. The caller closes it.
func StartService(t testing.TB) *Service {
	s := &Service{Key: signingtest.NewGPG(t), t: t, payloads: map[[2]string]string{}}
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		name := req.URL.Path
		if req.FormValue("channel") != "" && req.Header.Get("Accept") == "application/json" {
			name += "/" + req.FormValue("channel") + "/" + req.FormValue("arch")
		}
		if data, exists := s.files.Load(name); exists {
			_, _ = w.Write(data.([]byte))
		} else {
			http.NotFound(w, req)
		}
	}))
	s.SetGraphData("4.18.1", "4.18.2")
	return s
}

// UpdateURL returns the address of the graph.
func (s *Service) UpdateURL() string { return s.URL + "/api/v1/graph" }

// SignatureURL returns the address of the store.
func (s *Service) SignatureURL() string { return s.URL + "/signatures/" }

// SetGraphData publishes data in which stable-4.18 has some versions. With none, it withdraws the data.
func (s *Service) SetGraphData(versions ...string) {
	if len(versions) == 0 {
		s.files.Delete("/api/graph-data")
		return
	}
	channel := mustJSON(map[string]any{"name": "stable-4.18", "versions": versions})
	files := map[string][]byte{"version": []byte("1.1.0\n"), "channels/stable-4.18.yaml": channel}
	s.files.Store("/api/graph-data", registrytest.FilesLayer(files).Bytes)
}

// SetChannel publishes a [Graph] of the releases that were added.
func (s *Service) SetChannel(name, architecture string, words ...string) {
	s.files.Store("/api/v1/graph/"+name+"/"+architecture, Graph(func(version string) string {
		if payload, exists := s.payloads[[2]string{version, architecture}]; exists {
			return payload
		}
		return Unpublished(version)
	}, words...))
}

// SetSignature publishes the nth signature of an image.
func (s *Service) SetSignature(image digest.Digest, n int, signature []byte) {
	s.files.Store(fmt.Sprintf("/signatures/sha256=%s/signature-%d", image.Encoded(), n), signature)
}

// Add makes a release image known to later channels, and signs it.
func (s *Service) Add(version, architecture string, image ref.Ref) {
	s.payloads[[2]string{version, architecture}] = image.ByDigest().String()
	s.SetSignature(image.Digest, 1, s.Key.Sign(s.t, image.ByTag().String(), image.Digest))
}

// Payload returns a release image for amd64, arm64 or multi. Its disk for KubeVirt is for amd64, and may be zero.
func Payload(version, architecture string, components map[string]ref.Ref, disk ref.Ref) *registrytest.Image {
	type object = map[string]any
	var tags []object
	for name, image := range components {
		tags = append(tags, object{"name": name, "from": object{"kind": "DockerImage", "name": image}})
	}
	slices.SortFunc(tags, func(a, b object) int { return strings.Compare(a["name"].(string), b["name"].(string)) })
	references := object{"metadata": object{"name": version}, "spec": object{"tags": tags}}
	files := map[string][]byte{
		"release-manifests/image-references": mustJSON(references),
		"release-manifests/release-metadata": mustJSON(object{"kind": "cincinnati-metadata-v0", "version": version}),
	}
	if disk.Pinned() {
		images := object{"images": object{"kubevirt": object{"digest-ref": disk}}}
		stream := string(mustJSON(object{"architectures": object{"x86_64": images}}))
		configMap := object{"data": object{"stream": stream}}
		files["release-manifests/0000_50_installer_coreos-bootimages.yaml"] = mustJSON(configMap)
	}
	build := func(architecture string) *registrytest.Image {
		base := registrytest.RandomLayer("base"+architecture, 4<<10)
		return registrytest.NewImage(architecture, v1.ImageConfig{}, base, registrytest.FilesLayer(files))
	}
	if architecture == resolve.MultiArchitecture {
		return registrytest.NewIndex(build("amd64"), build("arm64"))
	}
	return build(architecture)
}

func mustJSON(value any) []byte {
	data, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return data
}
