package workflow

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pinmirror/pinmirror/internal/advice"
	"github.com/pinmirror/pinmirror/internal/scan"
	"github.com/pinmirror/pinmirror/resolve"
)

// checkRequired fails if pruning to an archive would drop a channel that one of its operators once required.
// OLM keeps its Subscription to that. Only a save that knew the mirror's history has put it in the catalog.
func (d *destination) checkRequired(saved *resolve.Lock, installed []string) error {
	if !d.Prune || d.Rollback {
		return nil
	}
	var problems scan.Problems
	for _, earlier := range slices.Concat(d.past().Locks...) {
		for _, channel := range earlier.Channels {
			requiredBy := packagesIn(saved, channel.RequiredBy)
			if len(requiredBy) > 0 && !slices.Contains(installed, channel.Package) && !keepsChannel(saved, earlier, channel) {
				problems = append(problems, lostRequirement(channel, requiredBy))
			}
		}
	}
	return problems.Err()
}

// packagesIn returns those of some packages that a lock's catalogs offer.
func packagesIn(lock *resolve.Lock, packages []string) (offered []string) {
	for _, name := range packages {
		if slices.ContainsFunc(lock.Catalogs, func(c resolve.Catalog) bool { return len(c.Offered(name)) > 0 }) {
			offered = append(offered, name)
		}
	}
	return offered
}

// keepsChannel reports whether a catalog that continues an earlier one has its channel.
func keepsChannel(lock *resolve.Lock, earlier resolve.Catalog, channel resolve.Channel) bool {
	return slices.ContainsFunc(lock.Catalogs, func(c resolve.Catalog) bool {
		return (c.Name == earlier.Name || c.Source.Repo == earlier.Source.Repo) && c.Has(channel)
	})
}

func lostRequirement(channel resolve.Channel, requiredBy []string) scan.Problem {
	cause := fmt.Sprintf("the archive lacks channel %s of %s, to which OLM may have subscribed for %s",
		channel.Name, channel.Package, strings.Join(requiredBy, ", "))
	return scan.Problem{Cause: cause}.With(adviseInventory,
		advice.AssumeInstalled.To("drop it once you have deleted that Subscription", channel.Package))
}
