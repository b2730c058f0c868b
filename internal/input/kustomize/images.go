package kustomize

import (
	"regexp"
	"slices"

	"sigs.k8s.io/kustomize/api/filters/imagetag"
	"sigs.k8s.io/kustomize/api/resource"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/yaml"
)

// The library walks every object for each images entry, and compiles the entry's name again for each container.
// Where the entries are the last step of a build, we run its filters ourselves, on the objects that may match.

// imageFields are the library's default places for an image, which it does not export.
var imageFields = types.FsSlice{
	{Path: "spec/containers[]/image"},
	{Path: "spec/initContainers[]/image"},
	{Path: "spec/volumes[]/image/reference"},
	{Path: "spec/template/spec/containers[]/image"},
	{Path: "spec/template/spec/initContainers[]/image"},
	{Path: "spec/template/spec/volumes[]/image/reference"},
	{Path: "spec/jobTemplate/spec/template/spec/volumes[]/image/reference"},
}

// endsWithImages reports whether the entries of the top kustomization apply to the default places,
// and nothing after them reads or changes an image.
//
//nolint:staticcheck // users still write the deprecated fields
func (t *install) endsWithImages() bool {
	affectsWholeBuild := func(spec *types.Kustomization) bool {
		return len(spec.Vars)+len(spec.Configurations)+len(spec.Crds)+len(spec.BuildMetadata) > 0
	}
	return !copiesValues(&t.spec) && !t.has(affectsWholeBuild)
}

// setImages applies entries as the library does. It must have applied one itself, which checks the form of each object.
func setImages(objects []*resource.Resource, entries []types.Image) error {
	if len(entries) == 0 {
		return nil
	}
	values := make([][]*yaml.Node, len(objects))
	for i, object := range objects {
		values[i] = appendImageValues(nil, object.YNode())
	}
	for _, entry := range entries {
		start, err := regexp.Compile("^" + entry.Name)
		mayMatch := func(value *yaml.Node) bool { return err != nil || start.MatchString(value.Value) }
		for i, object := range objects {
			if !slices.ContainsFunc(values[i], mayMatch) {
				continue
			}
			if err := object.ApplyFilter(imagetag.LegacyFilter{ImageTag: entry}); err != nil {
				return err
			}
			if err := object.ApplyFilter(imagetag.Filter{ImageTag: entry, FsSlice: imageFields}); err != nil {
				return err
			}
		}
	}
	return nil
}

// appendImageValues appends all the values that an entry could change. The filters change them in place.
func appendImageValues(values []*yaml.Node, n *yaml.Node) []*yaml.Node {
	for i, child := range n.Content {
		if i > 0 && (n.Content[i-1].Value == "image" || n.Content[i-1].Value == "reference") {
			values = append(values, child)
		}
		values = appendImageValues(values, child)
	}
	return values
}
