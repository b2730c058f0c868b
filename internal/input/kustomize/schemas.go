package kustomize

import (
	"bytes"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/types"
)

// patchesDefinitionIn reports whether a patch targets a CustomResourceDefinition of a file, and so may need its schema.
//
//nolint:staticcheck // users still write the deprecated fields
func (t *install) patchesDefinitionIn(data []byte) bool {
	targets := func(p types.Patch) bool {
		return p.Target != nil && p.Target.Kind == "CustomResourceDefinition" && p.Target.Name != "" &&
			bytes.Contains(data, []byte("\n  name: "+p.Target.Name))
	}
	return t.has(func(spec *types.Kustomization) bool {
		return slices.ContainsFunc(spec.Patches, targets) || slices.ContainsFunc(spec.PatchesJson6902, targets)
	})
}

// lacksObject reports whether a build failed for a patch with no object, which no schema can help.
func lacksObject(err error) bool {
	return strings.Contains(err.Error(), "failed to find unique target for patch")
}

// withoutSchemas drops the spec of each CustomResourceDefinition. A build would spend most of its time on those.
func withoutSchemas(data []byte) []byte {
	const kindLine = "kind: CustomResourceDefinition"
	if !bytes.Contains(data, []byte(kindLine)) {
		return data
	}
	var out []byte
	var inSpec, isDefinition bool
	var from, to int // of the top-level field that is being read
	flush := func() {
		if field := data[from:to]; !inSpec || !isDefinition || bytes.Contains(field, []byte(markerPrefix)) {
			out = append(out, field...)
		}
		from = to
	}
	for line := range bytes.Lines(data) {
		if line[0] != ' ' && line[0] != '#' && len(bytes.TrimSpace(line)) > 0 {
			flush()
			text := bytes.TrimSpace(line)
			inSpec = string(text) == "spec:"
			isDefinition = string(text) == kindLine || isDefinition && !bytes.HasPrefix(text, []byte("---"))
		}
		to += len(line)
	}
	flush()
	return out
}
