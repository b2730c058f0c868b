package resolve

import (
	"fmt"
	"strings"
	"testing"

	"github.com/opencontainers/go-digest"

	"github.com/pinmirror/pinmirror/resolve/ref"
)

func lockWithRelease(release Release) *Lock {
	image := ReleaseRepo.At(digest.FromString("release"))
	lock := &Lock{Images: []Image{{Ref: image}}}
	release.Version = "4.18.4"
	release.Architecture = "amd64"
	for i := range release.Graph.Updates {
		release.Graph.Updates[i].Image = ref.MustParse("example.com/release")
	}
	lock.Describe(image, Details{Kind: KindRelease, Release: &release})
	return lock
}

func TestALaterGraphWithdrawsOnlyTheUpdatesThatItCovers(t *testing.T) {
	lock := lockWithRelease(Release{Signature: []byte("signed"), Graph: GraphNode{
		Channels: []string{"stable-4.18"},
		Oldest:   "4.17.0",
		Updates:  []Update{{From: "4.17.5", Risks: []string{"Old"}}, {From: "4.18.1", Risks: []string{"Gone"}}},
		Risks:    []Risk{{Name: "Old"}, {Name: "Gone"}},
	}})
	lock.Merge(lockWithRelease(Release{Graph: GraphNode{
		Channels: []string{"stable-4.19"}, Oldest: "4.18.0", Updates: []Update{{From: "4.18.2"}},
	}}))
	lock.Merge(lockWithRelease(Release{})) // as when it is named by its image
	data, err := lock.Marshal()
	if err == nil {
		lock, err = ParseLock(data)
	}
	if err != nil {
		t.Fatal(err)
	}
	release := lock.Releases()[0]
	got := fmt.Sprintf("%s %v %v %v", release.Signature, release.Graph.Channels, release.Graph.Updates, release.Graph.Risks)
	want := "signed [stable-4.18 stable-4.19] [{4.17.5 example.com/release [Old]} {4.18.2 example.com/release []}] [{Old   []}]"
	if got != want {
		t.Errorf("got %s", got)
	}
	if _, err := ParseLock([]byte(strings.Replace(string(data), "stable-4.18", "../../a", 1))); err == nil {
		t.Error("a channel may name a file outside the folder")
	}
}
