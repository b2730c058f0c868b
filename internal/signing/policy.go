package signing

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/pinmirror/pinmirror/mirror"
	"github.com/pinmirror/pinmirror/resolve"
	"github.com/pinmirror/pinmirror/resolve/ref"
)

// Policy is a containers-policy.json(5), as far as it is about registries.
type Policy struct {
	byScope  map[string][]requirement
	fallback []requirement
}

// A requirement is one entry of a policy. An image must meet all those of its scope.
type requirement interface {
	check(ctx context.Context, m signedManifest) error
}

// signedManifest is the manifest of one platform, with the name that a node pulls it by.
type signedManifest struct {
	store mirror.Source
	at    ref.Ref // in the store, by digest
	pull  ref.Ref
}

// ReadPolicy reads a policy. The keys that it names are read when an image needs them, as on a node.
func ReadPolicy(name string) (*Policy, error) {
	data, err := readText(name)
	if err != nil {
		return nil, err
	}
	policy, err := parsePolicy(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return policy, nil
}

func parsePolicy(data []byte) (*Policy, error) {
	var file struct {
		Default    []jsontext.Value                       `json:"default"`
		Transports map[string]map[string][]jsontext.Value `json:"transports"`
	}
	if err := decodeStrictly(data, &file); err != nil {
		return nil, err
	}
	fallback, err := parseRequirements(file.Default)
	if err != nil {
		return nil, fmt.Errorf("default: %w", err)
	}
	policy := &Policy{byScope: map[string][]requirement{}, fallback: fallback}
	scopes := file.Transports["docker"]
	for _, scope := range slices.Sorted(maps.Keys(scopes)) {
		if policy.byScope[scope], err = parseRequirements(scopes[scope]); err != nil {
			return nil, fmt.Errorf("the scope %q: %w", scope, err)
		}
	}
	return policy, nil
}

// decodeStrictly refuses unknown and repeated fields, since a mistyped one would weaken the policy.
func decodeStrictly(data []byte, into any) error {
	err := json.Unmarshal(data, into, json.RejectUnknownMembers(true))
	if semantic, ok := errors.AsType[*json.SemanticError](err); ok {
		field := cmp.Or(strings.TrimPrefix(string(semantic.JSONPointer), "/"), "it")
		if errors.Is(err, json.ErrUnknownName) {
			return fmt.Errorf("%q is not a known field", field)
		}
		return fmt.Errorf("%q has a value of the wrong form", field)
	}
	if err != nil {
		return fmt.Errorf("it is not valid JSON: %w", err)
	}
	return nil
}

func parseRequirements(list []jsontext.Value) ([]requirement, error) {
	if len(list) == 0 {
		return nil, errors.New("it needs at least one requirement")
	}
	var all []requirement
	for _, data := range list {
		r, err := parseRequirement(data)
		if err != nil {
			return nil, err
		}
		if r != nil {
			all = append(all, r)
		}
	}
	return all, nil
}

// typed is the field that each requirement has.
type typed struct {
	Type string `json:"type"`
}

// parseRequirement returns nil for the one that accepts anything.
func parseRequirement(data []byte) (requirement, error) {
	var head typed
	_ = json.Unmarshal(data, &head) // the type then is not known
	switch head.Type {
	case "insecureAcceptAnything":
		return nil, decodeStrictly(data, &head)
	case "reject":
		return rejection{}, decodeStrictly(data, &head)
	case "signedBaseLayer": // no runtime implements it, and each refuses the image
		return rejection{}, nil
	case "signedBy":
		return parseSignedBy(data)
	case "sigstoreSigned":
		return parseSigstoreSigned(data)
	}
	return nil, fmt.Errorf("%q is not a type of requirement: "+
		"use insecureAcceptAnything, reject, signedBy or sigstoreSigned", head.Type)
}

type rejection struct{}

var errRejected = errors.New("that rejects every image")

func (rejection) check(context.Context, signedManifest) error { return errRejected }

// requirementsOf returns those of the narrowest scope that holds a pull, and names that scope.
func (p *Policy) requirementsOf(pull ref.Ref) ([]requirement, string) {
	for _, scope := range scopesOf(pull) {
		if requirements, found := p.byScope[scope]; found {
			return requirements, fmt.Sprintf("the scope %q", scope)
		}
	}
	return p.fallback, "the default"
}

// Check fails unless a node with the policy would pull the image under its source's name, on each wanted platform.
// A node checks the signatures of its own platform's manifest, and not those of the index.
// It uses no network for a scope that accepts anything. Of options, it uses Place and Platforms.
func (p *Policy) Check(
	ctx context.Context, store mirror.Source, image resolve.Image, options mirror.WalkOptions,
) error {
	pull := image.Ref.ByDigest()
	if image.ByTag {
		pull = image.Ref.ByTag()
	}
	requirements, scope := p.requirementsOf(pull)
	refusal := func(err error) error { return fmt.Errorf("it fails %s of the signature policy: %w", scope, err) }
	if len(requirements) == 0 {
		return nil
	}
	if slices.Contains(requirements, requirement(rejection{})) {
		return refusal(errRejected)
	}
	walk := mirror.WalkOptions{Place: options.Place, Platforms: options.Platforms, SkipSignatures: true}
	walk.Manifest = func(ctx context.Context, n *mirror.Node) error {
		if len(n.Manifest.Children) > 0 {
			return nil
		}
		for _, r := range requirements {
			err := r.check(ctx, signedManifest{store, n.Ref, pull})
			if err != nil && n.Parent != nil {
				err = fmt.Errorf("its manifest for %s: %w", cmp.Or(n.Platform(), n.Ref.Digest.String()), err)
			}
			if err != nil {
				return refusal(err)
			}
		}
		return nil
	}
	report, err := mirror.Walk(ctx, store, []resolve.Image{image}, walk)
	return cmp.Or(err, errors.Unwrap(report.Outcomes[0].Err)) // the caller names the image
}

// anyAccepted returns nil if the verdict on one signature is nil, and else the first distinct reasons.
func anyAccepted(verdicts []error) error {
	const mostReasons = 3
	var reasons []string
	for _, err := range verdicts {
		if err == nil {
			return nil
		}
		if len(reasons) < mostReasons && !slices.Contains(reasons, err.Error()) {
			reasons = append(reasons, err.Error())
		}
	}
	return errors.New(strings.Join(reasons, "; "))
}

// keyFiles are the four ways in which a policy gives keys or certificates.
type keyFiles struct {
	path  string
	paths []string
	data  []byte
	datas [][]byte
}

// ways counts those that are used.
func (k keyFiles) ways() int {
	return countTrue(k.path != "", len(k.paths) > 0, len(k.data) > 0, len(k.datas) > 0)
}

func (k keyFiles) read() ([][]byte, error) {
	files := slices.Clone(k.datas)
	if len(k.data) > 0 {
		files = append(files, k.data)
	}
	paths := k.paths
	if k.path != "" {
		paths = []string{k.path}
	}
	for _, path := range paths {
		data, err := readFile(path)
		if err != nil {
			return nil, err
		}
		files = append(files, data)
	}
	return files, nil
}

func countTrue(conditions ...bool) int {
	return len(slices.DeleteFunc(conditions, func(holds bool) bool { return !holds }))
}
