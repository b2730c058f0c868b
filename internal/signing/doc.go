// Package signing handles the signatures that a cluster enforces.
//
// A [Lookaside] lets a copy carry the signatures that a publisher keeps on a web server. A [Policy] decides which
// images may be copied, by the rules of a node. A [Key] signs the images that have no publisher.
//
// The library of CRI-O and podman would do the second, but it builds only with cgo or with a build tag.
// A test compares our verdicts with those of skopeo.
package signing
