package resolve_test

import (
	"context"
	"fmt"
	"log"

	"github.com/pinmirror/pinmirror/resolve"
	"github.com/pinmirror/pinmirror/resolve/ref"
)

// A lock file is a source that needs no network. To ask the registries, pass a registry.Client in its place.
func ExampleAll() {
	lock, err := resolve.ParseLock([]byte(`
lockVersion: 3
images:
- image: quay.io/team/app:v1@sha256:2c26b46b68ffc68ff99b453c1d30413413422d706483bfa0f98a5e886266e7ae
`))
	if err != nil {
		log.Fatal(err)
	}
	tags := []ref.Ref{ref.MustParse("quay.io/team/app:v1"), ref.MustParse("redis:7")}
	results := resolve.All(context.Background(), lock, tags)
	for _, tag := range tags {
		if digest, err := results.Of(tag); err != nil {
			fmt.Println(err)
		} else {
			fmt.Println(tag.Repo.At(digest))
		}
	}
	// Output:
	// quay.io/team/app@sha256:2c26b46b68ffc68ff99b453c1d30413413422d706483bfa0f98a5e886266e7ae
	// resolving docker.io/library/redis:7: the lock file has no digest for it
}

// A tag that has moved replaces its earlier entry.
func ExampleLock_Record() {
	var lock resolve.Lock
	tag := ref.MustParse("quay.io/team/app:v1")
	lock.Record(resolve.Image{Ref: tag.WithDigest("sha256:2c26b46b68ffc68ff99b453c1d30413413422d706483bfa0f98a5e886266e7ae")})
	lock.Record(resolve.Image{Ref: tag.WithDigest("sha256:fcde2b2edba56bf408601fb721fe9b5c338d10ee429ea04fae5511b68fbf8fb9")})
	file, err := lock.Marshal()
	if err != nil {
		log.Fatal(err)
	}
	fmt.Print(string(file))
	// Output:
	// images:
	// - image: quay.io/team/app:v1@sha256:fcde2b2edba56bf408601fb721fe9b5c338d10ee429ea04fae5511b68fbf8fb9
	// lockVersion: 3
}
