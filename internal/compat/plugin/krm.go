package plugin

import (
	"errors"
	"fmt"

	"github.com/pinmirror/pinmirror/internal/advice"
	"github.com/pinmirror/pinmirror/internal/document"
	"github.com/pinmirror/pinmirror/internal/pin"
	"github.com/pinmirror/pinmirror/internal/scan"
	"github.com/pinmirror/pinmirror/internal/workflow"
	"github.com/pinmirror/pinmirror/mirror/mapping"
	"github.com/pinmirror/pinmirror/resolve/ref"
)

const (
	listKind      = "ResourceList"
	configVersion = "pinmirror/v1"
	configKind    = "Pin"
)

// ConfigRule keeps a scan out of the function's own configuration, so that a ResourceList can be pinned as it stands.
var ConfigRule = scan.Rule{
	Name: "function-config", Kinds: []string{configKind + ".pinmirror"}, Paths: []string{"**"}, As: scan.AsNothing,
}

// Spec is what the function's configuration may say. Each field does what the pin command's flag of that name does.
type Spec struct {
	Lock    string
	Offline bool
	scan.Exceptions
	workflow.Relocate
	To ref.Prefix
	// Layout is nil if it is not given.
	Layout *mapping.Layout
}

// ParseSpec reads the configuration in a KRM function's input, which need not have one.
func ParseSpec(name string, resourceList []byte) (Spec, error) {
	_, roots, err := document.Parse(name, resourceList)
	if err != nil {
		return Spec{}, err
	}
	if len(roots) != 1 || roots[0].Get("kind").Text() != listKind {
		return Spec{}, advice.Attach(errors.New("the input is not a ResourceList"),
			advice.PipeToPin.To("pin plain manifests", ""))
	}
	var spec Spec
	if config := roots[0].Get("functionConfig"); config != nil && !config.IsNull() {
		if err := spec.read(config); err != nil {
			return Spec{}, fmt.Errorf("the function's configuration: %w", err)
		}
	}
	return spec, nil
}

func (s *Spec) read(config *document.Node) error {
	if config.Get("apiVersion").Text() != configVersion || config.Get("kind").Text() != configKind {
		return fmt.Errorf("this release reads only apiVersion: %s, kind: %s", configVersion, configKind)
	}
	for key, value := range config.Entries() {
		if key != "apiVersion" && key != "kind" && key != "metadata" &&
			(key != "spec" || !value.Is(document.Mapping) && !value.IsNull()) {
			return fmt.Errorf("%q cannot be read; the settings go in a mapping under spec", key)
		}
	}
	for key, value := range config.Get("spec").Entries() {
		if !s.set(key, value) {
			return fmt.Errorf("%q cannot be read; spec may hold lock (a path), offline (true or false), "+
				"skip and allowTags (lists of patterns), relocate (all or sources), to, layout, and reachable (a list of hosts)", key)
		}
	}
	if s.Offline && s.Lock == "" {
		return errors.New("offline needs a lock to take the digests from")
	}
	return nil
}

func (s *Spec) set(key string, value *document.Node) (ok bool) {
	switch key {
	case "lock":
		s.Lock = value.Text()
		return value.IsString()
	case "offline":
		s.Offline = value.Text() == "true"
		return s.Offline || value.Text() == "false"
	case "skip":
		s.Skip, ok = patternsIn(value)
	case "allowTags":
		s.AllowTags, ok = patternsIn(value)
	case "relocate":
		if value.Text() == "true" {
			value = document.String(string(pin.All))
		}
		return value.Text() == "false" || s.Scope.UnmarshalText([]byte(value.Text())) == nil
	case "to":
		return s.To.UnmarshalText([]byte(value.Text())) == nil
	case "layout":
		s.Layout = new(mapping.Layout)
		return s.Layout.UnmarshalText([]byte(value.Text())) == nil
	case "reachable":
		s.Reachable, ok = prefixesIn(value)
	}
	return ok
}

func patternsIn(list *document.Node) (patterns scan.Patterns, ok bool) {
	for _, pattern := range list.Items() {
		if !pattern.IsString() {
			return nil, false
		}
		patterns = append(patterns, pattern.Text())
	}
	return patterns, list.Is(document.Sequence)
}

func prefixesIn(list *document.Node) (prefixes ref.Prefixes, ok bool) {
	for _, item := range list.Items() {
		prefix, err := ref.ParsePrefix(item.Text())
		if err != nil {
			return nil, false
		}
		prefixes = append(prefixes, prefix)
	}
	return prefixes, list.Is(document.Sequence)
}
