//go:build e2e

package e2e

import (
	"encoding/json"
	"testing"

	v1 "github.com/opencontainers/image-spec/specs-go/v1"
)

func TestCosignVerifiesAtTheMirror(t *testing.T) {
	t.Parallel()
	for form, bundles := range map[string]bool{"tags": false, "bundles": true} {
		t.Run(form, func(t *testing.T) {
			EachDistribution(t, func(w *World, source, target *Registry) {
				signed, unsigned := source.Push("acme/app:signed"), source.Push("acme/app:unsigned")
				signer := w.NewSigner()
				signer.Bundles = bundles
				signer.Sign(signed)
				w.Mirror(source, target, w.imageList(signed, unsigned))
				source.Stop()

				copied := target.Copy(signed)
				w.Must(signer.Verify(copied))
				w.Must(signer.VerifyAttestation(copied))
				var index v1.Index
				w.Must(json.Unmarshal([]byte(w.Run("skopeo", "inspect", "--raw", "docker://"+asPulled(copied))), &index))
				for _, platform := range index.Manifests {
					w.Must(signer.Verify(copied.Repo.At(platform.Digest)))
				}
				if signer.Verify(target.Copy(unsigned)) == nil {
					w.T.Error("cosign verifies an image that nobody signed")
				}
			})
		})
	}
}

func TestANodeFindsSignaturesInTheMirror(t *testing.T) {
	t.Parallel()
	w := NewWorld(t)
	source, target := w.StartRegistry(Distribution2), w.StartRegistry(Distribution2)
	image := source.Push("acme/app:signed")
	w.NewSigner().Sign(image)
	w.Mirror(source, target, w.imageList(image), "--format", "registries.conf")
	source.Stop()

	node := w.NodeWithConf("pinmirror-out/registries.conf.d/pinmirror.conf")
	policy := w.policy(`{"type": "sigstoreSigned", "keyPath": "cosign.pub", "signedIdentity": {"type": "matchRepository"}}`)
	w.Must(node.Enforce(policy, "pinmirror-out/registries.d", image))
	w.mustRefuse(node.Enforce(policy, t.TempDir(), image))
}
