// Package kustomize builds kustomize trees, to learn which images each install pulls and where to pin them.
//
// It runs the library, which fetches nothing itself and runs no plugin, in five steps:
//
//  1. [Read] loads the kustomizations and the files that they include (graph.go, includes.go),
//     and has the remote ones fetched (fetch.go, downloads.go).
//  2. The [Tracer] chooses the installs: the top kustomizations, and the folders that Flux or Argo CD
//     deploys (install.go, deployment.go). A build can yield more such objects, so this repeats (claims.go).
//  3. Each reference gets a marker, which is a made-up digest, and each install is built (markers.go, build.go).
//  4. A marker in the output shows which place decides that image. A reference whose marker is in no output is
//     skipped (trace.go). An image that no one place names gets a new site (builtsites.go, tagsource.go).
//  5. Before pins are written, each install is built again. Only digests may differ (prove.go).
//
// Two shortcuts avoid slow parts of the library (images.go, json.go). Property tests hold them equal to it.
package kustomize
