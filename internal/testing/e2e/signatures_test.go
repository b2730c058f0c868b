//go:build e2e

package e2e

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	v1 "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/pinmirror/pinmirror/internal/testing/signingtest"
	"github.com/pinmirror/pinmirror/mirror"
	"github.com/pinmirror/pinmirror/resolve"
	"github.com/pinmirror/pinmirror/resolve/ref"
)

// policy writes a policy.json with one requirement for every image.
func (w *World) policy(requirement string) string {
	return w.WriteFile("policy-"+rand.Text()+".json", `{"default": [`+requirement+`]}`)
}

func (w *World) mustRefuse(pull error) {
	w.T.Helper()
	if pull == nil || !strings.Contains(pull.Error(), "Source image rejected") {
		w.T.Errorf("the policy was to refuse the image: %v", pull)
	}
}

// signWithGPG puts a signature of each platform in the folder "lookaside", as Red Hat does on its server.
func (w *World) signWithGPG(key *signingtest.GPG, image ref.Ref, number int, identity string) {
	var index v1.Index
	w.Must(json.Unmarshal([]byte(w.Run("crane", "manifest", asPulled(image))), &index))
	for _, platform := range index.Manifests {
		name := fmt.Sprintf("lookaside/%s@sha256=%s/signature-%d", image.Repo.Path, platform.Digest.Encoded(), number)
		w.WriteFile(name, string(key.Sign(w.T, identity, platform.Digest)))
	}
}

// registriesD returns a folder that has nodes look for both kinds of signature of the sources.
func (w *World) registriesD() string {
	w.WriteFile("sources.d/all.yaml", "default-docker: {use-sigstore-attachments: true, lookaside: 'file://"+w.Path("lookaside")+"'}")
	return w.Path("sources.d")
}

func TestANodeAcceptsWhatWeSign(t *testing.T) {
	EachDistribution(t, func(w *World, source, target *Registry) {
		signer := w.NewSigner()
		job := []string{"--catalog", w.publishCatalog(source).String(), "--package", "widget", "--pin"}
		w.Mirror(source, target, job...)
		lock, err := resolve.ReadLock(w.Path("pinmirror-out/pinmirror.lock"))
		w.Must(err)
		// A CatalogSource names the mirror, and OLM pulls a bundle through the rules.
		catalog, bundle := target.Copy(lock.Catalogs[0].Image), lock.Catalogs[0].Rebuilt[0]
		signer.Sign(catalog)
		w.Env = append(w.Env, "COSIGN_PASSWORD=battery-staple")
		w.Run("cosign", "generate-key-pair", "--output-key-prefix", "ours")
		node := w.Node("pinmirror-out/idms.yaml")
		policy := w.policy(`{"type": "sigstoreSigned", "keyPath": "ours.pub"}`)
		w.mustRefuse(node.Enforce(policy, w.registriesD(), catalog))
		w.mustRefuse(node.Enforce(policy, w.registriesD(), bundle))

		job = append(job, "--sign-key", "ours.key")
		w.Mirror(source, target, job...)
		signatures := func() string {
			return w.Run("crane", "manifest", mirror.AttachmentTag(catalog, mirror.CosignSuffix).String())
		}
		first := signatures()
		w.Mirror(source, target, job...)
		if again := signatures(); again != first {
			w.T.Errorf("a second run has changed the signatures from\n%s\nto\n%s", first, again)
		}
		source.Stop()
		w.Must(node.Enforce(policy, w.registriesD(), catalog))
		w.Must(node.Enforce(policy, w.registriesD(), bundle))
		w.mustRefuse(node.Enforce(w.policy(`{"type": "sigstoreSigned", "keyPath": "cosign.pub"}`), w.registriesD(), bundle))
		w.Must(signer.Verify(catalog))
		w.Run("cosign", "verify", "--key", "ours.pub", "--insecure-ignore-tlog", "--trusted-root", "trusted-root.json",
			"--new-bundle-format=false", catalog.String())
	})
}

func TestLookasideSignaturesCrossTheGap(t *testing.T) {
	t.Parallel()
	w := NewWorld(t)
	source, target := w.StartRegistry(Distribution2), w.StartRegistry(Distribution3)
	image, unsigned := source.Push("acme/app:v1"), source.Push("acme/app:unsigned")
	key := signingtest.NewGPG(t)
	w.signWithGPG(signingtest.NewGPG(t), image, 1, image.ByTag().String())
	w.signWithGPG(key, image, 2, image.ByTag().String())
	policy := w.policy(fmt.Sprintf(`{"type": "signedBy", "keyType": "GPGKeys", "keyPath": %q}`, w.WriteFile("key", string(key.PublicKey))))
	w.Run("pinmirror", "save", w.imageList(image, unsigned), "--to", "images.tar", "--registries-d", w.registriesD())
	source.Stop()

	web := httptest.NewServer(http.FileServer(http.Dir(w.Path("loaded/signatures"))))
	defer web.Close()
	w.Run("pinmirror", "load", "images.tar", "--to", target.To, "--out", "loaded", "--lookaside", web.URL)
	served := w.FreeAddress()
	w.Start(w.Answers("https://"+served+"/v2/"), "pinmirror", "serve", "images.tar", "--out", "served",
		"--listen", served, "--tls-cert", w.CA.CertFile, "--tls-key", w.CA.KeyFile, "--pull-from", served+"/m")
	for _, out := range []string{"loaded", "served"} {
		node := w.Node(out + "/idms.yaml")
		w.Must(node.Enforce(policy, out+"/registries.d", image))
		w.mustRefuse(node.Enforce(policy, out+"/registries.d", unsigned))
		w.mustRefuse(node.Enforce(policy, t.TempDir(), image))
	}
}

func TestThePolicyDecidesAsSkopeoDoes(t *testing.T) {
	t.Parallel()
	w := NewWorld(t)
	source := w.StartRegistry(Distribution3)
	key := signingtest.NewGPG(t)
	w.WriteFile("key", string(key.PublicKey))
	var images []ref.Ref
	for path, identity := range map[string]string{
		"same": source.Host + "/acme/same:v1", "retagged": source.Host + "/acme/retagged:v2",
		"bare": source.Host + "/acme/bare", "moved": "example.com/old/moved:v1",
	} {
		image := source.Push("acme/" + path + ":v1")
		w.signWithGPG(key, image, 1, identity)
		images = append(images, image.ByTag(), image.ByDigest())
	}
	cosigned, indexOnly := source.Push("acme/cosigned:v1"), source.Push("acme/index-only:v1")
	w.NewSigner().Sign(cosigned)
	w.Run("cosign", "sign", "--yes", "--key", "cosign.key", "--tlog-upload=false", "--use-signing-config=false",
		"--new-bundle-format=false", asPulled(indexOnly))
	images = append(images, cosigned.ByDigest(), indexOnly.ByDigest())

	gpg := func(identity string) string {
		return w.policy(`{"type": "signedBy", "keyType": "GPGKeys", "keyPath": "key", "signedIdentity": ` + identity + `}`)
	}
	node := w.NodeWithConf("empty.conf")
	w.WriteFile("empty.conf", "")
	verdicts := map[bool]int{}
	for _, policy := range []string{
		gpg(`{"type": "matchRepoDigestOrExact"}`),
		gpg(`{"type": "matchExact"}`),
		gpg(`{"type": "matchRepository"}`),
		gpg(`{"type": "exactReference", "dockerReference": "example.com/old/moved:v1"}`),
		gpg(`{"type": "exactRepository", "dockerRepository": "` + source.Host + `/acme/bare"}`),
		gpg(`{"type": "remapIdentity", "prefix": "` + source.Host + `/acme", "signedPrefix": "example.com/old"}`),
		w.policy(`{"type": "sigstoreSigned", "keyPath": "cosign.pub"}`),
		w.policy(`{"type": "sigstoreSigned", "keyPath": "cosign.pub", "signedIdentity": {"type": "matchRepository"}}`),
		w.WriteFile("scopes.json", strings.ReplaceAll(`{"default": [{"type": "reject"}], "transports": {"docker": {
			"HOST/acme": [{"type": "insecureAcceptAnything"}], "HOST/acme/sam": [{"type": "reject"}],
			"HOST/acme/bare": [{"type": "reject"}], "HOST/acme/moved:v1": [{"type": "reject"}]}}}`, "HOST", source.Host)),
	} {
		for _, image := range images {
			theirs := node.Enforce(policy, w.registriesD(), image)
			_, ours := w.Try("pinmirror", "save", "--image", image.String(), "--to", "archive", "--dry-run",
				"--signature-policy", policy, "--registries-d", w.registriesD())
			verdicts[ours == nil]++
			if (ours == nil) != (theirs == nil) {
				t.Errorf("the verdicts differ:\n%v\n%v", ours, theirs)
			}
		}
	}
	if verdicts[true] < 10 || verdicts[false] < 10 {
		t.Errorf("the cases say too little: %v", verdicts)
	}
}
