// Package advice says which of a user's choices would solve a problem.
//
// A library does not know how its caller spells an option. It names the [Option], and the command line turns that into a flag.
package advice

import (
	"errors"
	"slices"
)

// Option is something that a user can set, or another step that they can take.
type Option uint8

// The options for reading inputs.
const (
	Image Option = iota + 1
	Skip
	AllowTag
	Exclude
	Chart
	Fetch
	Values
	PinsFile
	KubeVersion
	APIVersions
	Update
	Pin
	KeepGoing
	Lock
	Operands
	To
	Reachable
	Policy

	Catalog
	OpenShiftVersion
	Package
	CatalogName
	CatalogBase
	AssumeInstalled
	UpgradeFrom

	Release
	NoUpdatePath
	ReleaseKey
	UnsignedRelease
	GraphBase

	Layout
	Scope
	Format
	PullFrom
	Out
	Name
	Prune
	Keep
	Rollback
	Have
	VolumeSize
	Platform
	NoSignatures
	RegistriesD
	SignKey

	AuthFile
	CertDir
	PlainHTTP
	SkipTLSVerify
	MaxConnections
	RetryFor

	// RunPin pins the files, and PipeToPin the manifests that another tool prints.
	RunPin
	PipeToPin
	RunPinUpdate
	RunPinOperands
	RunRelocate
	RelocateSources
	RunList
	RunMirror
	RunPackages
	RunReleases
	RunSave
	RunLoad
	RunVerify
	RepairBundles
	RepairMirror
	RepairArchive
	DropPlainHTTP
	CopySignatures

	// Count is one more than the last option.
	Count
)

// Advice is one way to solve a problem.
type Advice struct {
	// Purpose says what it achieves, as in "to leave it out". It may be empty.
	Purpose string
	Option  Option
	// Value is empty if the option takes none, or if only the user knows it.
	Value string
}

// To returns the advice to use the option for a purpose, as in Skip.To("leave it out", name).
func (o Option) To(purpose, value string) Advice {
	return Advice{Purpose: "to " + purpose, Option: o, Value: value}
}

// With returns the advice to use the option, where the purpose is plain from the problem.
func (o Option) With(value string) Advice { return Advice{Option: o, Value: value} }

// Adviser is an error that knows how it can be solved.
type Adviser interface {
	error
	Advice() []Advice
}

// Attach returns err with advice, which its text does not show. It returns nil for nil.
func Attach(err error, advice ...Advice) error {
	if err == nil {
		return nil
	}
	return &advisedError{err, advice}
}

type advisedError struct {
	error
	advice []Advice
}

func (e *advisedError) Unwrap() error    { return e.error }
func (e *advisedError) Advice() []Advice { return e.advice }

// Of returns the advice of err and of all that it wraps, the innermost first and each once.
func Of(err error) []Advice {
	causes := []error{errors.Unwrap(err)}
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		causes = joined.Unwrap()
	}
	var all []Advice
	for _, cause := range causes {
		if cause != nil {
			all = Merge(all, Of(cause))
		}
	}
	if adviser, ok := err.(Adviser); ok { //nolint:errorlint // each error of the chain is asked in turn
		all = Merge(all, adviser.Advice())
	}
	return all
}

// Merge appends the advice that a list does not have yet.
func Merge(list, more []Advice) []Advice {
	for _, each := range more {
		if !slices.Contains(list, each) {
			list = append(slices.Clip(list), each)
		}
	}
	return list
}
