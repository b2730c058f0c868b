package fbc

import (
	"slices"
	"strings"
	"testing"

	"github.com/pinmirror/pinmirror/resolve"
)

func needs(pkg string) string {
	return ` | {type: olm.package.required, value: {packageName: ` + pkg + `, versionRange: ">=1.0.0"}}`
}

func TestRequirementIsMetWhereTheSubscriptionLooks(t *testing.T) {
	const global = resolve.UpstreamNamespace
	// r requires a, which requires b.
	top := operator("r", "1"+needs("a")) + operator("a", "1"+needs("b"))
	for name, test := range map[string]struct {
		// The other catalog has b, and a Subscription to it in otherNamespace.
		namespace, sourceNamespace, otherNamespace string
		homeHasIt                                  bool
		bundles, problem                           string
	}{
		"both global":             {"x", global, global, false, "a1 r1", ""},
		"in its own namespace":    {"x", global, "x", false, "a1 r1", ""},
		"global, from a team's":   {"", "x", global, false, "a1 r1", ""},
		"beside its own catalog":  {"", "x", "x", false, "a1 r1", ""},
		"another team's":          {"x", global, "z", true, "a1 b1 r1", ""},
		"only another team's":     {"x", global, "z", false, "a1 r1", "only for Subscriptions in the namespace z"},
		"its namespace not known": {"", global, "x", true, "a1 b1 r1", ""},
		"another kind of cluster": {"x", global, resolve.OpenShiftNamespace, true, "a1 b1 r1", ""},
	} {
		t.Run(name, func(t *testing.T) {
			text := top
			if test.homeHasIt {
				text += operator("b", "1")
			}
			home := &Selection{Catalog: mustRead(t, []byte(text)), Namespaces: []string{test.sourceNamespace}}
			home.Subscriptions = []Subscription{{Package: "r", Scope: Scope{test.namespace, test.sourceNamespace}}}
			other := &Selection{Catalog: mustRead(t, []byte(operator("b", "1"))), Namespaces: []string{test.otherNamespace}}
			other.Subscriptions = []Subscription{{Package: "b", Scope: Scope{SourceNamespace: test.otherNamespace}}}
			var cause string
			for _, problem := range Choose([]*Selection{home, other}, nil) {
				cause += problem.Cause
			}
			if chosen(home) != test.bundles || !strings.Contains(cause, test.problem) || cause != "" && test.problem == "" {
				t.Errorf("got %q and %q, want %q and %q", chosen(home), cause, test.bundles, test.problem)
			}
		})
	}
}

func TestCatalogLearnsTheNamespacesThatRequireIt(t *testing.T) {
	home := &Selection{Catalog: mustRead(t, []byte(operator("r", "1"+needs("a")))), Namespaces: []string{"x"}}
	home.Subscriptions = []Subscription{{Package: "r", Scope: Scope{SourceNamespace: "x"}}}
	second := &Selection{Catalog: mustRead(t, []byte(operator("a", "1"+needs("b"))))}
	third := &Selection{Catalog: mustRead(t, []byte(operator("b", "1")))}
	err := Choose([]*Selection{third, second, home}, nil).Err()
	if got := third.SourceNamespaces(); err != nil || !slices.Equal(got, []string{"x"}) {
		t.Errorf("got %q and %v", got, err)
	}
}

func TestPruningKeepsWhatOLMSubscribedTo(t *testing.T) {
	first := mustRead(t, []byte(operator("r", "1"+needs("a"))+operator("a", "1")))
	second := mustRead(t, []byte(operator("r", "1"+needs("a"), "2 replaces: r1")+operator("a", "1")+operator("z", "1")))
	in := func(namespace, pkg string) Subscription {
		return Subscription{Package: pkg, Scope: Scope{Namespace: namespace}}
	}
	r := in("x", "r")
	for name, test := range map[string]struct {
		before    []Subscription
		now       Subscription
		installed []string
		want      string
	}{
		"no longer required":         {[]Subscription{r}, r, nil, "a1 r2"},
		"subscribed to elsewhere":    {[]Subscription{r, in("w", "a")}, r, nil, "a1 r2"},
		"the user's Subscription":    {[]Subscription{r, in("x", "a")}, r, nil, "r2"},
		"what required it is pruned": {[]Subscription{r}, in("x", "z"), nil, "z1"},
		"given up by name":           {[]Subscription{r}, r, []string{"a"}, "r2"},
	} {
		t.Run(name, func(t *testing.T) {
			s := &Selection{Catalog: first, Filter: Filter{Subscriptions: test.before}}
			Choose([]*Selection{s}, nil)
			for run := range 2 {
				history := resolve.Catalog{Channels: s.Record()}.After(resolve.Catalog{Channels: s.Earlier})
				s = &Selection{Catalog: second, Droppable: history.Channels}
				s.Subscriptions = []Subscription{test.now}
				if err := Choose([]*Selection{s}, test.installed).Err(); err != nil || chosen(s) != test.want {
					t.Errorf("run %d got %q and %v, want %q", run, chosen(s), err, test.want)
				}
			}
		})
	}
}

func TestEachUnfilteredCatalogThatOLMMayChooseHasAProvider(t *testing.T) {
	const api = "value: {group: g, version: v1, kind: K}}"
	const provides, requires = " | {type: olm.gvk, " + api, "{type: olm.gvk.required, " + api
	for name, test := range map[string]struct{ home, want string }{
		"a package":            {operator("r", "1"+needs("b")), "r1, b1, b2, "},
		"an API":               {operator("r", "1 | "+requires), "r1, b1, a1, "},
		"a package's API":      {operator("r", "1"+needs("b")+", "+requires), "r1, b1, b2, "},
		"in its own catalog":   {operator("r", "1"+needs("b")) + operator("b", "1"), "b1 r1, , , "},
		"with no requirements": {operator("r", "1"), "r1, , , "},
	} {
		t.Run(name, func(t *testing.T) {
			home := &Selection{Catalog: mustRead(t, []byte(test.home))}
			home.Subscriptions = []Subscription{{Package: "r"}}
			unfiltered := func(namespace, text string) *Selection {
				return &Selection{Catalog: mustRead(t, []byte(text)), Filter: Filter{Unfiltered: true}, Namespaces: []string{namespace}}
			}
			first := unfiltered(resolve.UpstreamNamespace, operator("b", "1"+provides))
			second := unfiltered(resolve.UpstreamNamespace, operator("a", "1"+provides)+operator("b", "2"+provides))
			hidden := unfiltered("team", operator("b", "3"+provides))
			err := Choose([]*Selection{home, first, second, hidden}, nil).Err()
			got := strings.Join([]string{chosen(home), chosen(first), chosen(second), chosen(hidden)}, ", ")
			if err != nil || got != test.want {
				t.Errorf("got %q and %v, want %q", got, err, test.want)
			}
		})
	}
}

func TestUnfilteredCatalogHasThePreferredProviderOfAnAPI(t *testing.T) {
	const api = "value: {group: g, version: v1, kind: K}}"
	const provides, requires = " | {type: olm.gvk, " + api, "{type: olm.gvk.required, " + api
	providers := operator("a", "1"+provides) + operator("b", "1"+provides)
	for want, properties := range map[string]string{
		"a1 b1 r1": " | " + requires,
		"b1 r1":    needs("b") + ", " + requires,
	} {
		s := &Selection{Catalog: mustRead(t, []byte(providers+operator("r", "1"+properties)))}
		s.Filter = Filter{Subscriptions: []Subscription{{Package: "b"}, {Package: "r"}}, Unfiltered: true}
		if err := Choose([]*Selection{s}, nil).Err(); err != nil || chosen(s) != want {
			t.Errorf("got %q and %v, want %q", chosen(s), err, want)
		}
	}
}
