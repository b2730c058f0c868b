package workflow

import (
	"time"

	"github.com/pinmirror/pinmirror/internal/archive"
	"github.com/pinmirror/pinmirror/internal/catalog"
	"github.com/pinmirror/pinmirror/internal/operand"
	"github.com/pinmirror/pinmirror/internal/outdir"
	"github.com/pinmirror/pinmirror/internal/release"
	"github.com/pinmirror/pinmirror/internal/scan"
	"github.com/pinmirror/pinmirror/mirror"
	"github.com/pinmirror/pinmirror/resolve"
	"github.com/pinmirror/pinmirror/resolve/ref"
)

// Event is one of the types of this file.
type Event interface{ event() }

type (
	// Warned holds the warnings of one step.
	Warned struct{ Warnings scan.Problems }
	// StepStarted comes before a step that may take long. Steps and transfers do not overlap.
	StepStarted struct{ Step Step }
	// StepEnded follows each StepStarted, whatever the result.
	StepEnded struct{}
	// ReadInputs comes after the scan, with the folders that were not searched though they may hold manifests.
	ReadInputs struct{ SkippedFolders []string }
	// ReadingCatalog comes before a catalog is pulled, which may take a while.
	ReadingCatalog struct{ Catalog string }
	// ChoseBundles gives the part of a catalog that is taken.
	ChoseBundles struct{ Part *catalog.Part }
	// BuiltCatalog gives a catalog that was made of the bundles that arrived.
	BuiltCatalog struct{ Catalog catalog.Built }
	// FoundOperands comes once the operators' images were searched.
	FoundOperands struct{ operand.Summary }
	// ChoseReleases gives those whose signatures are valid, and the update paths through them.
	ChoseReleases struct {
		Releases []*release.Release
		Paths    []release.Path
	}
	// Pinned says that the inputs were pinned before a copy or, in a dry run, would be.
	Pinned struct{ *PinResult }
	// TransferStarted gives counters that can be read until TransferEnded.
	TransferStarted struct{ Progress *mirror.Progress }
	// TransferEnded follows each TransferStarted, whatever the result.
	TransferEnded struct{}
	// Copied gives the result of one copy. A job with a catalog makes two.
	Copied struct {
		Report mirror.Report
		Took   time.Duration
	}
	// NeedsRemotes gives the Git revisions and the files that the inputs name, and that no mirror has.
	NeedsRemotes struct{ Remotes []resolve.Remote }
	// Signed counts the images of one copy that got a new signature.
	Signed struct{ Images int }
	// WroteRules gives the output folder as the job leaves it or, in a dry run, would.
	WroteRules struct {
		Options outdir.Options
		Result  *outdir.Result
		Changes *Changes
		// AllowedTags are those that the user means to pull. TagsServed is false if a format cannot redirect tags.
		AllowedTags map[ref.Ref]bool
		TagsServed  bool
		// OperandTags are built into operators, so that no pin removes them.
		OperandTags map[ref.Ref]bool
		// RunningTags are those of pods. A pin in a dump of them does not reach the cluster.
		RunningTags map[ref.Ref]bool
		// AllRelocated says that the inputs name all images at the mirror, so the cluster needs none of the rules.
		AllRelocated bool
	}
	// Saved gives an archive that is finished, and still open.
	Saved struct {
		Path    string
		Archive *archive.Writer
		Changes *Changes
	}
)

func (Warned) event()          {}
func (StepStarted) event()     {}
func (StepEnded) event()       {}
func (ReadInputs) event()      {}
func (ReadingCatalog) event()  {}
func (ChoseBundles) event()    {}
func (BuiltCatalog) event()    {}
func (FoundOperands) event()   {}
func (ChoseReleases) event()   {}
func (Pinned) event()          {}
func (TransferStarted) event() {}
func (TransferEnded) event()   {}
func (Copied) event()          {}
func (NeedsRemotes) event()    {}
func (Signed) event()          {}
func (WroteRules) event()      {}
func (Saved) event()           {}

// Step is a part of a job that may take long, and whose size is not known before.
type Step uint8

// The steps.
const (
	ReadInputsStep Step = iota
	ReadOperatorsStep
	LookUpStep
	ReadCatalogsStep
	BuildStep
)

// startStep returns the function that ends it.
func (r *Runner) startStep(step Step) (end func()) {
	r.report(StepStarted{step})
	return func() { r.report(StepEnded{}) }
}

// startTransfer returns the counters for a transfer, and the function that ends it.
func (r *Runner) startTransfer() (*mirror.Progress, func()) {
	progress := new(mirror.Progress)
	r.report(TransferStarted{progress})
	return progress, func() { r.report(TransferEnded{}) }
}
