package outdir

import (
	"cmp"
	"maps"
	"slices"

	"github.com/pinmirror/pinmirror/mirror"
	"github.com/pinmirror/pinmirror/resolve"
)

// The files with the objects of catalogs.
const (
	CatalogSourceFile  = "catalogsource.yaml"
	ClusterCatalogFile = "clustercatalog.yaml"
)

// Refusal is a catalog that was not taken in place of the folder's.
type Refusal struct {
	Name string `json:"name"`
	// Abandoned are the bundles of the folder's catalog that the other neither has nor upgrades.
	Abandoned []string `json:"abandoned"`
}

// admitCatalogs refuses the catalogs that would leave an operator with no upgrade path, and gives the others their history.
func (f *folder) admitCatalogs(options Options, arrived []resolve.Catalog) (accepted []resolve.Catalog, refused []Refusal) {
	for _, catalog := range arrived {
		earlier := f.lock.Catalog(catalog.Name).After(options.Earlier[catalog.Name])
		if options.Prune || options.Rollback {
			earlier.Channels = slices.DeleteFunc(earlier.Channels, func(old resolve.Channel) bool {
				return options.Rollback || !catalog.Has(old) && !options.Keep[old.Package]
			})
		}
		if abandoned := catalog.Abandons(earlier); len(abandoned) > 0 {
			refused = append(refused, Refusal{catalog.Name, abandoned})
		} else {
			accepted = append(accepted, catalog.After(earlier))
		}
	}
	return accepted, refused
}

// planCatalogs puts catalogs in the lock, from which their objects are made.
func (f *folder) planCatalogs(r *Result, options Options, accepted []resolve.Catalog) {
	previous := resolve.Lock{Catalogs: f.lock.Catalogs}
	before := previous.Catalogs
	f.lock.Catalogs = slices.DeleteFunc(slices.Clone(before), func(old resolve.Catalog) bool {
		return options.Prune || slices.ContainsFunc(accepted, func(c resolve.Catalog) bool { return c.Name == old.Name })
	})
	for _, catalog := range accepted {
		earlier := options.Earlier[catalog.Name]
		if own := previous.Catalog(catalog.Name); own.Name != "" {
			earlier = own
		}
		catalog.SourceNamespaces = sourceNamespaces(catalog, earlier, options.Prune)
		catalog.Namespace = cmp.Or(options.CatalogNamespace, namespaceFor(catalog, earlier, r.Formats))
		catalog.ClusterCatalog = catalog.ClusterCatalog || earlier.ClusterCatalog
		f.lock.Catalogs = append(f.lock.Catalogs, catalog)
		r.Accepted = append(r.Accepted, catalog)
	}
	slices.SortFunc(f.lock.Catalogs, func(a, b resolve.Catalog) int { return cmp.Compare(a.Name, b.Name) })
	r.Catalogs = f.lock.Catalogs
	for _, old := range before {
		now := f.lock.Catalog(old.Name)
		for _, namespace := range old.Namespaces() {
			if !slices.Contains(now.Namespaces(), namespace) {
				r.DeleteCatalogs = append(r.DeleteCatalogs, []string{"catalogsource/" + old.Name, "-n", namespace})
			}
		}
		if old.ClusterCatalog && !now.ClusterCatalog {
			r.DeleteCatalogs = append(r.DeleteCatalogs, []string{"clustercatalog/" + old.Name})
		}
	}
}

// sourceNamespaces keeps those of an earlier catalog, since the cluster may still have Subscriptions that use them.
func sourceNamespaces(catalog, earlier resolve.Catalog, prune bool) []string {
	kept := earlier.SourceNamespaces
	if prune {
		kept = nil
	} else if len(catalog.SourceNamespaces) > 0 && earlier.Namespace != "" {
		kept = earlier.Namespaces()
	}
	all := slices.Concat(catalog.SourceNamespaces, kept)
	slices.Sort(all)
	return slices.Compact(all)
}

// namespaceFor keeps a namespace that the user chose. A catalog for which none was chosen
// has OpenShift's, since save does not know what kind of cluster it is for.
func namespaceFor(catalog, earlier resolve.Catalog, formats []Format) string {
	switch {
	case len(catalog.SourceNamespaces) > 0:
		return catalog.SourceNamespaces[0]
	case catalog.Namespace != resolve.OpenShiftNamespace:
		return catalog.Namespace
	case earlier.Namespace != "":
		return earlier.Namespace
	case ForOpenShift(formats):
		return resolve.OpenShiftNamespace
	}
	return resolve.UpstreamNamespace
}

type fields = map[string]any

// metadata adds the source of a catalog that manifests subscribe to, since its objects may be committed beside them.
func metadata(c resolve.Catalog, names fields) fields {
	if c.IsSubscribed() {
		annotations := map[string]string{resolve.BuiltFromAnnotation: c.Source.String()}
		own, _ := names["annotations"].(map[string]string)
		maps.Copy(annotations, own)
		names["annotations"] = annotations
	}
	return names
}

func catalogSource(c resolve.Catalog, namespace string, nodes mirror.Mapping) fields {
	template := cmp.Or(c.Template, &resolve.CatalogTemplate{})
	own := fields{"name": c.Name, "namespace": namespace}
	if len(template.Labels) > 0 {
		own["labels"] = template.Labels
	}
	if len(template.Annotations) > 0 {
		own["annotations"] = template.Annotations
	}
	// Without it, OLM v0.23 to v0.27 cannot create the pod in a namespace that enforces restricted PodSecurity.
	pod := fields{"securityContextConfig": "restricted"}
	ownPod, _ := template.Spec["grpcPodConfig"].(fields)
	maps.Copy(pod, ownPod)
	image := nodes.Repo(c.Image.Repo).At(c.Image.Digest)
	if template.Polls() && c.Tag != "" {
		image = image.Repo.Tagged(c.Tag)
	}
	spec := fields{"displayName": c.Name}
	maps.Copy(spec, template.Spec)
	maps.Copy(spec, fields{"sourceType": "grpc", "image": image.String(), "grpcPodConfig": pod})
	return fields{
		"apiVersion": "operators.coreos.com/v1alpha1", "kind": "CatalogSource", "metadata": metadata(c, own), "spec": spec,
	}
}

// encodeCatalogs names each image at the mirror itself, so that a catalog starts before any rule has reached the nodes.
func (r *Result) encodeCatalogs(nodes mirror.Mapping) error {
	objects := map[string][]fields{}
	for _, c := range r.Catalogs {
		image := nodes.Repo(c.Image.Repo).At(c.Image.Digest).String()
		for _, namespace := range c.Namespaces() {
			objects[CatalogSourceFile] = append(objects[CatalogSourceFile], catalogSource(c, namespace, nodes))
		}
		if c.ClusterCatalog {
			objects[ClusterCatalogFile] = append(objects[ClusterCatalogFile], fields{
				"apiVersion": "olm.operatorframework.io/v1", "kind": "ClusterCatalog",
				"metadata": metadata(c, fields{"name": c.Name}),
				"spec":     fields{"source": fields{"type": "Image", "image": fields{"ref": image}}},
			})
		}
	}
	for file, list := range objects {
		if err := r.addObjects(file, list); err != nil {
			return err
		}
	}
	return nil
}
