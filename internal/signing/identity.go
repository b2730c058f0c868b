package signing

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/distribution/reference"

	"github.com/pinmirror/pinmirror/resolve/ref"
)

// identity is the signedIdentity of a requirement: which name a signature must give. Nil is the default one.
type identity struct {
	Type             string `json:"type"`
	DockerReference  string `json:"dockerReference"`
	DockerRepository string `json:"dockerRepository"`
	Prefix           string `json:"prefix"`
	SignedPrefix     string `json:"signedPrefix"`
}

func (i *identity) validate() error {
	if i == nil {
		return nil
	}
	needed := identity{Type: i.Type}
	valid := true
	switch i.Type {
	case "matchExact", "matchRepoDigestOrExact", "matchRepository":
	case "exactReference":
		needed.DockerReference = i.DockerReference
		name, err := reference.ParseNormalizedNamed(i.DockerReference)
		valid = err == nil && !reference.IsNameOnly(name)
	case "exactRepository":
		needed.DockerRepository = i.DockerRepository
		_, err := reference.ParseNormalizedNamed(i.DockerRepository)
		valid = err == nil
	case "remapIdentity":
		needed.Prefix = i.Prefix
		needed.SignedPrefix = i.SignedPrefix
		valid = i.Prefix != "" && i.SignedPrefix != ""
	default:
		return fmt.Errorf("%q is not a type of signedIdentity", i.Type)
	}
	if !valid || *i != needed {
		return fmt.Errorf("the signedIdentity does not have the fields that %s needs", i.Type)
	}
	return nil
}

// check fails unless a signature that gives a name serves a pull, which has either a tag or a digest.
func (i *identity) check(signed string, pull ref.Ref) error {
	rule := cmp.Or(i, &identity{})
	wanted := pull.String()
	if strings.HasPrefix(pull.Repo.String()+"/", rule.Prefix+"/") {
		wanted = rule.SignedPrefix + strings.TrimPrefix(wanted, rule.Prefix)
	}
	want, err := reference.ParseNormalizedNamed(cmp.Or(rule.DockerReference, rule.DockerRepository, wanted))
	if err != nil {
		return fmt.Errorf("the signedIdentity makes a name that is not valid: %w", err)
	}
	got, err := reference.ParseNormalizedNamed(signed)
	if err != nil || got.Name() != want.Name() {
		return fmt.Errorf("the signature is for %q, and not for %s", signed, want.Name())
	}
	exact := rule.Type == "matchExact" || rule.Type == "exactReference"
	switch {
	case rule.Type == "matchRepository" || rule.Type == "exactRepository":
	case reference.IsNameOnly(got):
		return fmt.Errorf("the signature names only the repository, as cosign's do, which needs the signedIdentity %s",
			`{"type": "matchRepository"}`)
	case (exact || !pull.Pinned()) && got.String() != want.String():
		return fmt.Errorf("the signature is for %q, and not for %s", signed, want)
	}
	return nil
}
