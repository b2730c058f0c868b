package fbc

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/Masterminds/semver/v3"

	"github.com/pinmirror/pinmirror/internal/testing/catalogtest"
	"github.com/pinmirror/pinmirror/resolve"
)

// twoChannels has a1 to a3 in the default channel s, and a4 to a6 in the channel fast.
var twoChannels = strings.Replace(
	operator("a", "1", "2 replaces: a1", "3 replaces: a2", "4", "5", "6"),
	", {name: a4, }, {name: a5, }, {name: a6, }]",
	"]\n---\nschema: olm.channel\npackage: a\nname: fast\n"+
		"entries: [{name: a4, replaces: a3}, {name: a5, replaces: a4}, {name: a6, replaces: a5}]", 1)

func versionRange(t *testing.T, text string) *semver.Constraints {
	t.Helper()
	versions, err := semver.NewConstraint(text)
	if err != nil {
		t.Fatal(err)
	}
	return versions
}

func TestSubscriptions(t *testing.T) {
	c := mustRead(t, []byte(twoChannels))
	fast := []string{"fast"}
	for name, test := range map[string]struct {
		Subscription
		want string
	}{
		"default channel":          {Subscription{}, "a3"},
		"channel":                  {Subscription{Channels: fast}, "a6"},
		"start":                    {Subscription{Channels: fast, StartingCSV: "a4"}, "a4 a5 a6"},
		"start in another channel": {Subscription{StartingCSV: "a5"}, "a5 a6"},
		"highest version":          {Subscription{Extension: true}, "a6"},
		"range":                    {Subscription{Extension: true, Versions: versionRange(t, "2.x")}, "a2 a3"},
		"range over two channels":  {Subscription{Extension: true, Versions: versionRange(t, "<=5")}, "a4 a5 a6"},
		"some channels":            {Subscription{Extension: true, Channels: []string{"s", "gone", "fast"}}, "a3 a6"},
		"no such channel":          {Subscription{Channels: []string{"gone"}}, `a has no channel "gone", only s, fast`},
		"no such start": {
			Subscription{Channels: fast, StartingCSV: "a1"}, "a has no bundle a1 in the channel fast",
		},
		"no such version": {
			Subscription{Versions: versionRange(t, "7")}, "a has no version 7 in the channel s, fast",
		},
	} {
		t.Run(name, func(t *testing.T) {
			test.Package = "a"
			s := &Selection{Catalog: c, Filter: Filter{Subscriptions: []Subscription{test.Subscription}}}
			var cause string
			for _, problem := range Choose([]*Selection{s}, nil) {
				cause += problem.Cause
			}
			got := cmp.Or(cause, strings.Join(sortedWords(chosen(s)), " "))
			if got != test.want {
				t.Errorf("got %q, want %q", got, test.want)
			}
		})
	}
}

func TestSwitchOfChannelKeepsAnUpgradePath(t *testing.T) {
	c := mustRead(t, []byte(twoChannels))
	earlier := []resolve.Channel{{Package: "a", Name: "s", Versions: map[string]string{"a3": "3.0.0"}}}
	fast := Subscription{Package: "a", Channels: []string{"fast"}}
	for want, subscriptions := range map[string][]Subscription{
		"a4 a5 a6": {fast},
		"a6 a3":    {fast, {Package: "a"}}, // nobody has left s
	} {
		s := &Selection{Catalog: c, Droppable: earlier, Filter: Filter{Subscriptions: subscriptions}}
		err := Choose([]*Selection{s}, nil).Err()
		if err != nil || !slices.Equal(sortedWords(chosen(s)), sortedWords(want)) {
			t.Errorf("got %q and %v, want %q", chosen(s), err, want)
		}
		if earlier[0].Name != "s" {
			t.Fatalf("the caller's history became %v", earlier)
		}
		// The old channel is pruned by now.
		again := &Selection{Catalog: c, Droppable: s.Record(), Filter: s.Filter}
		if err := Choose([]*Selection{again}, nil).Err(); err != nil || chosen(again) != chosen(s) {
			t.Errorf("a second run got %q and %v, want %q", chosen(again), err, chosen(s))
		}
	}
}

func TestUnfilteredCatalogHasThePreferredDependency(t *testing.T) {
	const needsA = `1 | {type: olm.package.required, value: {packageName: a, versionRange: ">=1.0.0"}}`
	c := mustRead(t, []byte(twoChannels+operator("b", needsA)))
	subscriptions := []Subscription{{Package: "a", Channels: []string{"fast"}}, {Package: "b"}}
	for unfiltered, want := range map[bool]string{false: "a6 b1", true: "a6 a3 b1"} {
		s := &Selection{Catalog: c, Filter: Filter{Subscriptions: subscriptions, Unfiltered: unfiltered}}
		if err := Choose([]*Selection{s}, nil).Err(); err != nil || chosen(s) != want {
			t.Errorf("got %q and %v, want %q", chosen(s), err, want)
		}
	}
}

func TestCheckBuiltGoesByWhatIsOffered(t *testing.T) {
	versions := map[string]string{"a1": "1.0.0", "a2": "2.0.0", "a3": "3.0.0"}
	history := resolve.Channel{Package: "a", Name: "s", Versions: versions}
	recorded := history
	recorded.Offers = []string{"a2", "a3"}
	for _, test := range []struct {
		channel resolve.Channel
		start   string
		served  bool
	}{{recorded, "a2", true}, {recorded, "a1", false}, {history, "a3", true}, {history, "a2", false}} {
		s := Subscription{Package: "a", StartingCSV: test.start}
		if err := s.CheckBuilt(resolve.Catalog{Channels: []resolve.Channel{test.channel}}); (err == nil) != test.served {
			t.Errorf("%s of %v: %v", test.start, test.channel.Offers, err)
		}
	}
}

// Whatever the publisher's graph, the written catalog has the bundle to start from and the same head.
func TestSubscriptionsOfRandomCatalogs(t *testing.T) {
	for seed := range uint64(100) {
		r := rand.New(rand.NewPCG(seed, 0))
		c := mustRead(t, catalogtest.Stream(catalogtest.RandomCatalog(r, 3, 8)...))
		channel := c.Packages["p0"].Channels[fmt.Sprint("c", r.IntN(2))]
		start := channel.Entries[r.IntN(len(channel.Entries))].Name
		subscription := Subscription{Package: "p0", Channels: []string{channel.Name}, StartingCSV: start}
		s := &Selection{Catalog: c, Filter: Filter{Subscriptions: []Subscription{subscription}, SkipRequirements: true}}
		problems := Choose([]*Selection{s}, nil)
		built := mustRead(t, written(t, s))
		recorded := subscription.CheckBuilt(resolve.Catalog{Channels: s.Record()})
		if err := cmp.Or(problems.Err(), subscription.Check(built), recorded); err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
		want, _ := channel.Head()
		if got, err := built.Packages["p0"].Channels[channel.Name].Head(); err != nil || got.Name != want.Name {
			t.Fatalf("seed %d: the head is %v (%v), want %s", seed, got, err, want.Name)
		}
	}
}

func sortedWords(text string) []string { return slices.Sorted(strings.FieldsSeq(text)) }
