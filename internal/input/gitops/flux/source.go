package flux

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/opencontainers/go-digest"

	"github.com/pinmirror/pinmirror/internal/advice"
	"github.com/pinmirror/pinmirror/internal/document"
	"github.com/pinmirror/pinmirror/internal/input/fetched"
	"github.com/pinmirror/pinmirror/internal/input/helm/chart"
	"github.com/pinmirror/pinmirror/internal/input/oci"
	"github.com/pinmirror/pinmirror/internal/scan"
	"github.com/pinmirror/pinmirror/resolve"
	"github.com/pinmirror/pinmirror/resolve/ref"
)

// versionOf returns what the spec of an OCIRepository selects.
func versionOf(spec *document.Node) oci.Version {
	switch wanted := spec.Get("ref"); {
	case wanted.Get("digest").Text() != "":
		return oci.Version{Digest: digest.Digest(wanted.Get("digest").Text())}
	case wanted.Get("semver").Text() != "":
		return oci.Version{Range: wanted.Get("semver").Text(), Filter: wanted.Get("semverFilter").Text()}
	default:
		return oci.Version{Tag: cmp.Or(wanted.Get("tag").Text(), "latest")}
	}
}

// artifactOf returns what the spec of an OCIRepository names.
func artifactOf(spec *document.Node) chart.Source {
	version := versionOf(spec)
	from := chart.Source{Version: version.String(), Selected: version}
	from.Repository, from.Name = path.Split(strings.TrimSuffix(spec.Get("url").Text(), "/"))
	return from
}

// readOCIRepository gives the site of its artifact. What lies in that is scanned for the objects that use it.
func (o object) readOCIRepository(ctx context.Context) {
	if o.Spec("url").Text() == "" { // a patch
		return
	}
	from := artifactOf(o.Spec())
	address := o.WrittenSpec("url")
	use := fetched.Use{At: o.PlaceOf(address), By: "OCIRepository", Origin: o.Charts.Locate(ctx, from)}
	if use.Origin.Ref.Repo == (ref.Repo{}) {
		o.Found.Sites = append(o.Found.Sites, &scan.Site{
			File: use.At.File, Line: use.At.Line, Rule: "artifact/OCIRepository", Text: o.Name(),
			Skip: scan.Skip{Kind: scan.UnknownImage, Why: "the url of this OCIRepository names no repository"},
		})
		return
	}
	isChart := use.Origin.IsChart() || o.Charts.Copy(from) != nil ||
		o.Spec("layerSelector", "mediaType").Text() == chart.LayerType
	if !isChart {
		use.Kind = resolve.KindArtifact
	}
	use.Pinner = &fetched.Rewrite{
		Fields: func() []*document.Node { return []*document.Node{address} },
		Move: func(m *fetched.Move) error {
			m.Set(address, "oci://"+m.To.String())
			return cmp.Or(o.moveSettings(m), checkVerify(m, o.WrittenSpec("verify"), use.Origin))
		},
	}
	o.Found.Add(use.Sites())
}

// readHelmChart gives the site of the chart that a HelmChart takes from a HelmRepository.
func (o object) readHelmChart(ctx context.Context) {
	repository := o.follow(o.Spec("sourceRef"))
	if o.Spec("sourceRef", "kind").Text() != "HelmRepository" {
		return
	}
	if repository == nil {
		o.Found.Add(o.unknownUse().Sites())
		return
	}
	from := chart.Source{
		Repository: repository.Get("spec", "url").Text(),
		Name:       o.Spec("chart").Text(),
		Version:    o.Spec("version").Text(),
	}
	o.Found.Add(o.chartUse(repository, o.Charts.Locate(ctx, from)).Sites())
}

// unknownUse returns the use of a chart whose source is not among the inputs.
func (o object) unknownUse() fetched.Use {
	return fetched.Use{At: fetched.PlaceOf(o.Place()), Origin: chart.Origin{ToCopy: o.Charts.Copying}}
}

// chartName is what source-controller accepts as the name of a chart.
var chartName = regexp.MustCompile(`^([-a-z0-9]+/?\.?)+$`)

// chartUse returns the use of a chart of a HelmRepository, whose name is below some keys of the object's spec.
func (o object) chartUse(repository *document.Node, origin chart.Origin, template ...string) fetched.Use {
	field := func(key string) *document.Node { return o.WrittenSpec(append(slices.Clip(template), key)...) }
	name := field("chart")
	use := fetched.Use{At: o.PlaceOf(name), By: o.Node.Get("kind").Text(), Origin: origin}
	use.Pinner = &fetched.Rewrite{
		Fields: func() (fields []*document.Node) {
			for _, each := range o.copiesOf(repository) {
				address := each.WrittenSpec("url")
				fields = append(fields, address, cmp.Or(each.WrittenSpec("type"), address))
			}
			return fields
		},
		Move: func(m *fetched.Move) error {
			address, newName := m.Split(name.Text())
			if err := o.rename(m, name, newName); err != nil {
				return err
			}
			for _, each := range o.copiesOf(repository) {
				m.Set(each.WrittenSpec("url"), "oci://"+address)
				each.put(m, "type", "oci")
				if err := each.moveSettings(m); err != nil {
					return err
				}
			}
			return checkVerify(m, field("verify"), origin)
		},
	}
	return use
}

// rename is for a layout in which the charts of a repository have no folder of their own.
func (o object) rename(m *fetched.Move, name *document.Node, newName string) error {
	var err error
	switch {
	case newName == name.Text():
	case !chartName.MatchString(newName):
		err = fmt.Errorf("the mirror's layout calls the chart %s, which Flux refuses as a name", newName)
	case !o.IsWritten(name):
		err = errors.New("the mirror's layout gives the chart another name, and no file holds its name")
	default:
		m.Set(name, newName)
	}
	return advice.Attach(err, advice.Layout.To("keep the name", "host"))
}

// copiesOf returns a HelmRepository, and those with its name and URL.
// Each cluster may have its own for a release that they share.
func (o object) copiesOf(repository *document.Node) []object {
	copies := []object{{o.Open(repository)}}
	for _, other := range o.SourcesLike(repository) {
		if !other.File().Origin.IsRendered() {
			copies = append(copies, object{o.Open(other)})
		}
	}
	return copies
}

// put sets a field of a source's spec where it is written, or else beside its URL.
func (o object) put(m *fetched.Move, key, text string) {
	beside := key
	if o.Spec(key) == nil {
		beside = "url"
	}
	m.Put(o.Inputs.Holder(o.Node, "spec", beside).Get("spec"), key, text)
}

// providerHosts match the registries that each provider can log in to.
var providerHosts = map[string]*regexp.Regexp{
	"aws":   regexp.MustCompile(`\.(amazonaws\.com|on\.aws)|^public\.ecr\.aws$`),
	"azure": regexp.MustCompile(`\.azurecr\.`),
	"gcp":   regexp.MustCompile(`(^|\.)gcr\.io$|-docker\.pkg\.dev$`),
}

// moveSettings deals with the fields of a source that were for the old host.
func (o object) moveSettings(m *fetched.Move) error {
	if hosts := providerHosts[o.Spec("provider").Text()]; hosts != nil && !hosts.MatchString(m.To.Host) {
		if !o.IsWritten(o.WrittenSpec("provider")) {
			return errors.New("its provider cannot log in to the mirror, and no file holds that field")
		}
		o.put(m, "provider", "generic")
	}
	m.WarnOfSettings(func(key string) *document.Node { return o.WrittenSpec(key) },
		"secretRef", "certSecretRef", "proxySecretRef")
	return nil
}

// checkVerify fails if Flux would refuse what the mirror has, since that has no signature.
func checkVerify(m *fetched.Move, verify *document.Node, origin chart.Origin) error {
	switch {
	case verify.IsNull():
	case origin.URL != "" || origin.Unsigned != nil:
		return errors.New("verify asks for a signature, and the chart in the mirror has none; remove verify")
	case verify.Get("secretRef").IsNull() && verify.Get("trustedRootSecretRef").IsNull():
		m.Warn(verify, "verify has no key, so Flux still contacts Sigstore's servers",
			"give it a key or a trusted root, or remove it")
	}
	return nil
}
