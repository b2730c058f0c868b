package imageset

import (
	"errors"
	"fmt"

	"sigs.k8s.io/yaml"

	"github.com/pinmirror/pinmirror/internal/document"
	"github.com/pinmirror/pinmirror/internal/files/text"
	"github.com/pinmirror/pinmirror/resolve"
)

// template reads the CatalogSource that an operator's entry names, if it names one.
func (c *config) template(operator *document.Node) *resolve.CatalogTemplate {
	const key = "targetCatalogSourceTemplate"
	name := c.text(operator, key)
	if name == "" {
		return nil
	}
	template, err := readTemplate(name)
	if err != nil {
		c.fail(operator.GetFold(key), fmt.Sprintf("the %s %s cannot be used: %v", key, name, err), "")
	}
	return template
}

func readTemplate(name string) (*resolve.CatalogTemplate, error) {
	data, err := document.ReadFile(name)
	if err == nil {
		data, err = text.Decode(data)
	}
	if err != nil {
		return nil, err
	}
	var source struct {
		APIVersion string `json:"apiVersion"`
		Kind       string `json:"kind"`
		Metadata   struct {
			Labels      map[string]string `json:"labels"`
			Annotations map[string]string `json:"annotations"`
		} `json:"metadata"`
		Spec map[string]any `json:"spec"`
	}
	if err := yaml.Unmarshal(data, &source); err != nil {
		return nil, err
	}
	isSet := func(key string) bool { return source.Spec[key] != nil && source.Spec[key] != "" }
	switch {
	case source.APIVersion != "operators.coreos.com/v1alpha1" || source.Kind != "CatalogSource":
		return nil, errors.New("it is not a CatalogSource of operators.coreos.com/v1alpha1")
	case isSet("configMap") || isSet("sourceType") && source.Spec["sourceType"] != "grpc":
		return nil, errors.New("its sourceType must be grpc, with no configMap")
	}
	delete(source.Spec, "image")
	delete(source.Spec, "sourceType")
	if pod, isMapping := source.Spec["grpcPodConfig"].(map[string]any); isMapping {
		delete(pod, "extractContent") // it names the publisher's cache, which a built catalog does not have
	}
	return &resolve.CatalogTemplate{
		Labels: source.Metadata.Labels, Annotations: source.Metadata.Annotations, Spec: source.Spec,
	}, nil
}
