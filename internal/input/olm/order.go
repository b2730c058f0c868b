package olm

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pinmirror/pinmirror/internal/advice"
	"github.com/pinmirror/pinmirror/internal/catalog"
	"github.com/pinmirror/pinmirror/internal/catalog/layers"
	"github.com/pinmirror/pinmirror/internal/scan"
	"github.com/pinmirror/pinmirror/resolve"
	"github.com/pinmirror/pinmirror/resolve/ref"
)

// Known are the catalogs that a job knows of, beside those that the inputs define.
type Known struct {
	// Given are those of the user. One with no name may get the one that subscribers use.
	Given []*catalog.Request
	// Images holds more catalogs, by name.
	Images map[string]ref.Ref
	// DefaultTag is that of OpenShift's default catalogs, if its version is known.
	DefaultTag string
	// Built are catalogs that need not be built again, such as those of a lock among the inputs.
	Built []resolve.Catalog
	// Update reads a pinned catalog by its tag, since the pin is about to move there.
	Update bool
}

// Order is what the inputs ask of catalogs.
type Order struct {
	catalog.Order
	// Sites are the catalog images that the cluster pulls, and that no input names.
	Sites []*scan.Site
	// Problems has a failure for each subscriber whose catalog is not known.
	Problems scan.Problems
}

// planner makes an order.
type planner struct {
	Known
	Order
	objects *Objects
	// named holds the requests that subscribers may ask for by name.
	named, namedByUser map[string]*catalog.Request
	defined            map[*definition]*catalog.Request
}

// Order finds the catalogs of each subscriber. Every other known catalog is in the order too, for what those require.
func (o *Objects) Order(known Known) Order {
	p := &planner{
		Known: known, objects: o,
		namedByUser: map[string]*catalog.Request{}, defined: map[*definition]*catalog.Request{},
	}
	p.Requests = slices.Clone(known.Given)
	for _, request := range known.Given {
		if request.Name != "" {
			p.namedByUser[request.Name] = request
		}
	}
	p.named = maps.Clone(p.namedByUser)
	for _, d := range o.definitions {
		p.defined[d] = p.requestFor(d)
	}
	p.nameRequests()
	p.addSpares()
	for _, s := range o.subscribers {
		p.addSubscriber(s)
	}
	return p.Order
}

// requestFor returns the catalog of a definition, or nil if it cannot be read.
func (p *planner) requestFor(d *definition) *catalog.Request {
	image := d.ref
	if p.Update && image.Tag != "" {
		image = image.ByTag()
	}
	request := p.namedByUser[d.name]
	if request == nil && d.built != "" {
		request = p.byName(d.name) // the job's own settings may have moved on to another source
	}
	if request == nil && image != (ref.Ref{}) && image.Repo.Host != layers.LocalHost {
		request = p.forImage(d.name, image)
	}
	if request == nil {
		return nil
	}
	if resolve.ValidateNamespace(d.namespace) == nil {
		request.Namespaces = append(request.Namespaces, d.namespace)
	}
	if d.built != "" || d.skipped || image == (ref.Ref{}) {
		return request
	}
	request.Originals = append(request.Originals, image)
	p.readAsDefined(request, d, image)
	return request
}

// readAsDefined has a request read the image that the cluster pulls, unless the user gives a copy of that.
func (p *planner) readAsDefined(request *catalog.Request, d *definition, image ref.Ref) {
	origin := request.Origin()
	source := catalog.SourceOfImage(image)
	problem := scan.Problem{File: d.place.File, Line: d.place.Line, Image: source.String()}
	switch {
	case origin.Repo != source.Repo:
		problem.Cause = fmt.Sprintf("the operators of %s are taken from %s, so this image must offer the same bundles",
			d.name, request.Catalog)
		p.Problems = append(p.Problems, problem.AsWarning())
	case source.Tag == "" || source == origin:
		request.Image = image.Repo.Tagged(origin.Tag).WithDigest(image.Digest)
	default:
		problem.Cause = fmt.Sprintf("the cluster gets this image as %s, but the run is told to use %s", d.name, origin)
		problem.Fix = "make the two agree"
		p.Problems = append(p.Problems, problem)
	}
}

// forImage returns the request for an image that has a name. Only the first image of a name can keep it.
func (p *planner) forImage(name string, image ref.Ref) *catalog.Request {
	source := catalog.SourceOfImage(image)
	isTaken := p.named[name] != nil || resolve.ValidateCatalogName(name) != nil
	i := slices.IndexFunc(p.Requests, func(r *catalog.Request) bool {
		if r.Image == (ref.Ref{}) {
			return r.Name == "" && r.Origin() == source
		}
		return r.Image == image && (r.Name == name || r.Name == "")
	})
	if i < 0 {
		i = len(p.Requests)
		p.Requests = append(p.Requests, &catalog.Request{Catalog: source.String(), Image: image})
	}
	request := p.Requests[i]
	if !isTaken {
		p.name(request, name)
	}
	return request
}

func (p *planner) name(request *catalog.Request, name string) {
	request.Name = name
	p.named[name] = request
}

// byName returns the catalog that has a name without any definition, or nil.
func (p *planner) byName(name string) *catalog.Request {
	if request := p.named[name]; request != nil {
		return request
	}
	if image, known := p.Images[name]; known {
		return p.forImage(name, image)
	}
	standard, isDefault := catalog.DefaultNamed(name)
	if isDefault && p.DefaultTag != "" {
		return p.forImage(name, standard.Repo.Tagged(p.DefaultTag))
	}
	return p.nameOnly(name, func(r *catalog.Request) bool {
		return r.Origin().Repo == standard.Repo || slices.Contains(catalog.UsualNames(r.Identity()), name)
	})
}

// nameOnly gives a name to the one request that has none and that fits. It returns nil unless there is just one.
func (p *planner) nameOnly(name string, fits func(*catalog.Request) bool) *catalog.Request {
	fitting := slices.DeleteFunc(slices.Clone(p.Given), func(r *catalog.Request) bool {
		return r.Name != "" || !fits(r)
	})
	if len(fitting) != 1 {
		return nil
	}
	p.name(fitting[0], name)
	return fitting[0]
}

// nameRequests finds a catalog for each name that subscribers use, and that no input defines.
func (p *planner) nameRequests() {
	unknown := map[string]bool{}
	for _, s := range p.objects.subscribers {
		if s.fault != nil || len(p.objects.definitionsFor(s)) > 0 {
			continue
		}
		for _, name := range s.names() {
			if p.byName(name) == nil && !s.Possible {
				unknown[name] = true
			}
		}
	}
	if names := slices.Collect(maps.Keys(unknown)); len(names) == 1 {
		p.nameOnly(names[0], func(*catalog.Request) bool { return true })
	}
}

// names returns those of the catalogs that a subscriber asks for by name.
func (s *subscriber) names() []string {
	if s.source != "" {
		return []string{s.source}
	}
	var names []string
	requirements, _ := s.selector.Requirements()
	for _, r := range requirements {
		if r.Key() == nameLabel {
			names = append(names, r.ValuesUnsorted()...)
		}
	}
	return slices.DeleteFunc(names, func(name string) bool {
		return !s.matchesName(name) || resolve.ValidateCatalogName(name) != nil
	})
}

// addSpares adds the known catalogs that no subscriber names.
func (p *planner) addSpares() {
	add := func(name string, image ref.Ref) {
		isListed := func(r *catalog.Request) bool { return r.Origin() == catalog.SourceOfImage(image) }
		if p.named[name] == nil && !slices.ContainsFunc(p.Requests, isListed) {
			p.forImage(name, image)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(p.Images)) {
		add(name, p.Images[name])
	}
	if p.DefaultTag == "" {
		return
	}
	for _, standard := range catalog.Defaults {
		if standard.IsIn(p.DefaultTag) {
			add(standard.Name, standard.Repo.Tagged(p.DefaultTag))
		}
	}
}

func (p *planner) addSubscriber(s *subscriber) {
	if s.fault != nil {
		p.Problems = append(p.Problems, s.Problem(s.fault.Error()))
		return
	}
	for _, definitions := range clusters(p.objects.definitionsFor(s)) {
		placed := s.Subscriber
		placed.Catalogs = p.catalogsFor(s, definitions)
		switch {
		case len(placed.Catalogs) > 0:
			p.Subscribers = append(p.Subscribers, placed)
		case s.checkBuilt(definitions, p.Built) != nil:
			p.Problems = append(p.Problems, s.unknownCatalog(definitions))
		}
	}
}

// clusters returns the sets of definitions that a cluster may have, with one of each name. There is at least one set.
func clusters(byName [][]*definition) [][]*definition {
	count := 1
	for _, list := range byName {
		count = max(count, len(list))
	}
	sets := make([][]*definition, count)
	for i := range sets {
		for _, list := range byName {
			sets[i] = append(sets[i], list[min(i, len(list)-1)])
		}
	}
	return sets
}

// catalogsFor returns those that may serve a subscriber: first the ones that the inputs define.
func (p *planner) catalogsFor(s *subscriber, definitions []*definition) (requests []*catalog.Request) {
	for _, d := range definitions {
		if request := p.defined[d]; request != nil {
			requests = append(requests, request)
		}
	}
	if s.source != "" && len(definitions) > 0 {
		return requests
	}
	for _, request := range p.Requests {
		if s.matchesName(request.Name) && !slices.Contains(requests, request) {
			requests = append(requests, request)
			p.keepDefaultClusterCatalog(s, request)
		}
	}
	return requests
}

// keepDefaultClusterCatalog mirrors the original of a default ClusterCatalog that a ClusterExtension selects by name.
// OpenShift puts that image back, by tag, into any ClusterCatalog of that name.
func (p *planner) keepDefaultClusterCatalog(s *subscriber, request *catalog.Request) {
	standard, _ := catalog.DefaultNamed(request.Name)
	image := request.Origin()
	if !s.Extension || request.Name != standard.ClusterCatalogName() || image.Repo != standard.Repo ||
		len(request.Originals) > 0 {
		return
	}
	request.Originals = []ref.Ref{image}
	p.Sites = append(p.Sites, &scan.Site{
		File: s.Site.File, Line: s.Site.Line, Rule: "default-catalog", Text: image.String(), Ref: image,
		Certainty: scan.Sure, Form: scan.Unwritten,
	})
}

// unknownCatalog returns the failure of a subscriber for which no catalog can be read.
func (s *subscriber) unknownCatalog(definitions []*definition) scan.Problem {
	byVersion := advice.OpenShiftVersion.To("use OpenShift's default catalogs", "")
	byImage := func(name string) advice.Advice { return advice.Catalog.To("name its image", name+"=IMAGE") }
	if len(definitions) > 0 {
		d := definitions[0]
		cause := fmt.Sprintf("its catalog %s, at %s, names no image that can be read", d.name, d.place)
		return s.NoCatalog(cause, byImage(d.name))
	}
	names := s.names()
	switch {
	case len(names) > 0:
	case s.selector.Empty():
		return s.NoCatalog("no catalog is known for it", byVersion, advice.Catalog.To("use another catalog", ""))
	default:
		return s.NoCatalog("no ClusterCatalog among the inputs has the labels " + s.selector.String())
	}
	name := names[0]
	cause := fmt.Sprintf("its catalog %s is not known", name)
	if _, isDefault := catalog.DefaultNamed(name); isDefault {
		return s.NoCatalog(cause, byVersion, byImage(name))
	}
	if strings.HasPrefix(name, "operatorhubio") {
		return s.NoCatalog(cause, advice.Catalog.To("use that of OperatorHub.io", name+"="+operatorHubCatalog))
	}
	return s.NoCatalog(cause, byImage(name))
}

// operatorHubCatalog is the one that OLM comes with outside OpenShift.
const operatorHubCatalog = "quay.io/operatorhubio/catalog:latest"
