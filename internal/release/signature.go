package release

import (
	"context"
	_ "embed" // for the keys
	"errors"
	"fmt"
	"math"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/opencontainers/go-digest"

	"github.com/pinmirror/pinmirror/internal/advice"
	"github.com/pinmirror/pinmirror/internal/signing/simple"
	"github.com/pinmirror/pinmirror/resolve/registry"
)

// The keys that a cluster trusts. They are from keys/ in github.com/openshift/cluster-update-keys, at 3b5c59cc6461.
var (
	// 567E347AD0044ADE55BA8A5F199E2F91FD431D51
	//go:embed keys/redhat-release.asc
	redHatReleaseKey []byte
	// B08B659EE86AF623BC90E8DB938A80CAF21541EB
	//go:embed keys/redhat-beta-2.asc
	redHatBetaKey []byte
	// 6A9588F07F2D3AE7973AD2A9193E53CCD2E2F7A4, for OKD. It expires on 31 March 2027.
	//go:embed keys/openshift-ci-4.asc
	okdKey []byte
)

// The stores, from stores/ in the same repository.
const (
	redHatStore       = "https://mirror.openshift.com/pub/openshift-v4/signatures/openshift/release"
	redHatSecondStore = "https://storage.googleapis.com/openshift-release/official/signatures/openshift/release"
	okdStore          = "https://storage.googleapis.com/openshift-ci-release/releases/signatures/openshift/release"
)

// maxSignatures is how many the cluster-version operator tries in one store.
const maxSignatures = 9

// errNoSignature is the error for a release of which a store says that it has none, while no other has one.
var errNoSignature = errors.New("it has no signature")

// trust says who signs the releases of one product, and where the signatures are.
type trust struct {
	keys   simple.Keyring
	stores []*url.URL
}

func (o Options) trust(okd bool) (t trust, err error) {
	keys := [][]byte{redHatReleaseKey, redHatBetaKey}
	t.stores = []*url.URL{mustParseURL(redHatStore), mustParseURL(redHatSecondStore)}
	if okd {
		keys = [][]byte{okdKey}
		t.stores = []*url.URL{mustParseURL(okdStore)}
	}
	if len(o.SignatureStores) > 0 {
		t.stores = o.SignatureStores
	}
	if len(o.KeyFiles) > 0 {
		if keys, err = readKeys(o.KeyFiles); err != nil {
			return t, fmt.Errorf("reading the keys for the signatures of releases: %w", err)
		}
	}
	t.keys, err = simple.ReadKeyring(keys...)
	return t, err
}

func readKeys(files []string) ([][]byte, error) {
	var keys [][]byte
	for _, file := range files {
		key, err := os.ReadFile(file)
		if err != nil {
			return nil, err
		}
		if _, err := simple.ReadKeyring(key); err != nil {
			return nil, fmt.Errorf("%s: %w", file, err)
		}
		keys = append(keys, key)
	}
	return keys, nil
}

// signature returns the first signature of a release image that the cluster-version operator would accept.
func (s *Services) signature(ctx context.Context, image digest.Digest, okd bool) ([]byte, error) {
	t, err := s.trusts.Do(okd, func() (trust, error) { return s.trust(okd) })
	if err != nil {
		return nil, err
	}
	var refused, absent, unread []string
	for _, store := range t.stores {
		for n := 1; n <= maxSignatures; n++ {
			name := fmt.Sprintf("signature-%d", n)
			address := store.JoinPath(image.Algorithm().String()+"="+image.Encoded(), name)
			signature, err := s.Client.Download(ctx, address, simple.MaxSize)
			if errors.Is(err, registry.ErrNotFound) {
				absent = append(absent, store.Host)
				break
			} else if err != nil {
				unread = append(unread, fmt.Sprintf("; %s cannot be read from %s: %v", name, store.Host, err))
				break
			}
			if err = t.verify(signature, image); err == nil {
				return signature, nil
			}
			refused = append(refused, fmt.Sprintf("%s at %s: %v", name, store.Host, err))
		}
	}
	others := strings.Join(unread, "")
	switch {
	case len(refused) > 0:
		err := fmt.Errorf("it has no valid signature: %s%s", strings.Join(refused, "; "), others)
		return nil, advice.Attach(err, advice.ReleaseKey.To("trust another key", ""))
	case len(absent) > 0:
		return nil, advice.Attach(fmt.Errorf("%w at %s%s", errNoSignature, strings.Join(absent, " or "), others),
			advice.UnsignedRelease.To("mirror a release that nobody has signed, such as a nightly build", ""))
	}
	return nil, fmt.Errorf("no store of signatures answers%s", others)
}

// verify adds one rule to those of a container runtime: the cluster-version operator knows only two optional fields.
func (t trust) verify(signature []byte, image digest.Digest) error {
	claim, err := t.keys.Verify(signature, image, time.Now())
	if err != nil {
		return err
	}
	for key, value := range claim.Optional {
		_, isText := value.(string)
		number, isNumber := value.(float64)
		isValid := key == "creator" && (isText || value == nil) ||
			key == "timestamp" && (isNumber && number == math.Trunc(number) || value == nil)
		if !isValid {
			return fmt.Errorf("a cluster refuses its field optional.%.100s", key)
		}
	}
	return nil
}
