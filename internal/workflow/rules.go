package workflow

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pinmirror/pinmirror/internal/advice"
	"github.com/pinmirror/pinmirror/internal/outdir"
	"github.com/pinmirror/pinmirror/internal/scan"
	"github.com/pinmirror/pinmirror/resolve"
	"github.com/pinmirror/pinmirror/resolve/ref"
)

// rulesJob is the last step of each job that has an output folder.
type rulesJob struct {
	arrived     *resolve.Lock
	namespace   string
	allowedTags map[ref.Ref]bool
	runningTags map[ref.Ref]bool
	// partial says that something failed, so that pruning would drop what is still needed.
	partial bool
	// ways are those out of a catalog that is refused, beside pruning.
	ways []advice.Advice
}

// rulesJob returns the last step of a job that has copied the set, or that expects it to be copied.
func (s *imageSet) rulesJob(arrived *resolve.Lock, failed error) rulesJob {
	return rulesJob{
		arrived:     arrived,
		namespace:   s.catalogs.names.Namespace,
		allowedTags: s.allowedTags(),
		runningTags: s.runningTags(),
		partial:     failed != nil,
		ways:        []advice.Advice{advice.UpgradeFrom.To("build it again with that path", "")},
	}
}

// writeRules adds what arrived to the folder. It always returns a result, with an error if the rules do not serve all of it.
func (d *destination) writeRules(job rulesJob) (*Result, error) {
	out, earlier := d.Options, d.past()
	out.CatalogNamespace = job.namespace
	out.NewSignatures = d.newSignatures.Load()
	out.Keep = earlier.keep
	out.Earlier = map[string]resolve.Catalog{}
	for _, c := range job.arrived.Catalogs {
		out.Earlier[c.Name] = earlier.Of(c)
	}
	if out.Prune && job.partial {
		d.runner.warn(scan.Problem{Cause: "nothing is pruned, because this run does not have all the images that are needed"})
		out.Prune = false
	}
	if out.Prune {
		for _, warning := range keepInstalled(job.arrived, d.before()) {
			d.runner.warn(warning)
		}
	}
	update := outdir.Write
	if out.DryRun || len(job.arrived.Images) == 0 {
		update = outdir.Plan
	}
	rules, err := update(out, job.arrived)
	result := &Result{Rules: rules}
	if err != nil || len(job.arrived.Images) == 0 {
		return result, err
	}
	result.Changes = d.changes(job.arrived, rules)
	operandTags := d.folder.OperandTags()
	maps.Copy(operandTags, job.arrived.OperandTags())
	unserved := unservedTags(out.Formats, rules.ByTag, operandTags)
	d.runner.report(NeedsRemotes{job.arrived.Remotes})
	d.runner.report(WroteRules{
		Options:      out,
		Result:       rules,
		Changes:      result.Changes,
		AllowedTags:  job.allowedTags,
		TagsServed:   unserved == nil,
		OperandTags:  operandTags,
		RunningTags:  job.runningTags,
		AllRelocated: isAllRelocated(job.arrived) && !job.partial,
	})
	return result, errors.Join(unserved, d.refusedCatalogs(rules, job))
}

func isAllRelocated(lock *resolve.Lock) bool {
	pulled := lock.Pulled(lock.Images)
	needsRule := func(image resolve.Image) bool { return !lock.DetailsOf(image.Ref).IsRelocated() }
	return len(pulled) > 0 && !slices.ContainsFunc(pulled, needsRule)
}

func (d *destination) changes(arrived *resolve.Lock, rules *outdir.Result) *Changes {
	before, dropFrom := d.before(), &resolve.Lock{}
	switch {
	case rules.Pruned && d.Settings().Name != "":
		dropFrom = before
	case rules.Pruned:
		dropFrom = d.folder
	}
	accepted := *arrived
	accepted.Catalogs = rules.Accepted
	changes := changesSince(before, &accepted, dropFrom)
	if changes != nil {
		changes.Rules = rules.AddedRules
		changes.Drains = rules.AddedTagRules || len(rules.Delete) > 0
	}
	// An empty folder gets all rules again, though the cluster has those of earlier runs.
	if changes != nil && len(d.folder.Images) == 0 {
		forDigests, forTags := newRepositories(before, arrived)
		changes.Rules = min(changes.Rules, forDigests+forTags)
		changes.Drains = changes.Drains && forTags > 0
	}
	return changes
}

// unservedTags fails for each tag that is still pulled, if a format redirects only digests.
func unservedTags(formats []outdir.Format, tags []ref.Ref, operandTags map[ref.Ref]bool) error {
	var problems scan.Problems
	for _, format := range formats {
		if format.ServesTags() {
			continue
		}
		for _, tag := range tags {
			problem := scan.Problem{
				Image: tag.String(),
				Cause: fmt.Sprintf("it is pulled by tag, and the format %s redirects only pulls by digest", format),
			}
			fix := advice.Pin.To("pin it", "")
			if operandTags[tag] {
				problem.Cause = "an operator has it built in, so " + problem.Cause
				fix = advice.Skip.To("leave it out", tag.String())
			}
			problems = append(problems, problem.With(fix, advice.Format.To("redirect tags too", string(outdir.IDMS))))
		}
	}
	return problems.Err()
}

func (d *destination) refusedCatalogs(result *outdir.Result, job rulesJob) error {
	ways := job.ways
	switch {
	case !d.Prune:
		ways = append(ways, advice.Prune.To("drop the operators that it does not have", ""))
	case !job.partial:
		ways = append(ways, advice.Out.To("drop an operator from the folder of the run that asked for it", ""))
	}
	ways = append(ways, advice.Name.To("start a separate job, such as for another cluster", ""))
	var errs []error
	for _, refusal := range result.Refused {
		err := fmt.Errorf("the catalog %s is not updated, because the new one has no upgrade path from %s",
			refusal.Name, strings.Join(refusal.Abandoned, ", "))
		errs = append(errs, advice.Attach(err, ways...))
	}
	return errors.Join(errs...)
}
