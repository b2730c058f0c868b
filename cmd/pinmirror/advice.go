package main

import (
	"strings"

	"al.essio.dev/pkg/shellescape"

	"github.com/pinmirror/pinmirror/internal/advice"
)

// spelling is how a user of the command line takes a piece of advice.
type spelling struct {
	// flag is empty for a step that is a command of its own.
	flag, placeholder string
	repeatable        bool
	step              string
}

var spellings = [advice.Count]spelling{
	advice.Image:       {flag: "image", placeholder: "REF", repeatable: true},
	advice.Skip:        {flag: "skip", placeholder: "PATTERN", repeatable: true},
	advice.AllowTag:    {flag: "allow-tag", placeholder: "PATTERN", repeatable: true},
	advice.Exclude:     {flag: "exclude", placeholder: "GLOB", repeatable: true},
	advice.Chart:       {flag: "chart", placeholder: "PATH", repeatable: true},
	advice.Fetch:       {flag: "fetch"},
	advice.Values:      {flag: "values", placeholder: "FILE", repeatable: true},
	advice.PinsFile:    {flag: "pins-file", placeholder: "FILE"},
	advice.KubeVersion: {flag: "kube-version", placeholder: "VERSION"},
	advice.APIVersions: {flag: "api-versions", placeholder: "LIST"},
	advice.Update:      {flag: "update"},
	advice.Pin:         {flag: "pin"},
	advice.KeepGoing:   {flag: "keep-going"},
	advice.Operands:    {flag: "operands"},
	advice.To:          {flag: "to", placeholder: "REGISTRY[/PREFIX]"},
	advice.Policy:      {flag: "policy", placeholder: "PATH", repeatable: true},
	advice.Reachable:   {flag: "reachable", placeholder: "HOST", repeatable: true},
	advice.Lock:        {flag: "lock", placeholder: "FILE"},

	advice.Catalog:          {flag: "catalog", placeholder: "CATALOG", repeatable: true},
	advice.OpenShiftVersion: {flag: "openshift-version", placeholder: "VERSION"},
	advice.Package:          {flag: "package", placeholder: "NAME", repeatable: true},
	advice.CatalogName:      {flag: "catalog-name", placeholder: "NAME"},
	advice.CatalogBase:      {flag: "catalog-base", placeholder: "IMAGE"},
	advice.AssumeInstalled:  {flag: "assume-installed", placeholder: "NAME", repeatable: true},
	advice.UpgradeFrom:      {flag: "upgrade-from", placeholder: "LOCK", repeatable: true},

	advice.Release:         {flag: "release", placeholder: "RELEASE", repeatable: true},
	advice.NoUpdatePath:    {flag: "no-update-path"},
	advice.ReleaseKey:      {flag: "release-key", placeholder: "FILE", repeatable: true},
	advice.UnsignedRelease: {flag: "allow-unsigned-release"},
	advice.GraphBase:       {flag: "graph-base", placeholder: "IMAGE"},

	advice.Layout:       {flag: "layout", placeholder: "LAYOUT"},
	advice.Scope:        {flag: "scope", placeholder: "SCOPE"},
	advice.Format:       {flag: "format", placeholder: "LIST"},
	advice.PullFrom:     {flag: "pull-from", placeholder: "HOST[/PREFIX]"},
	advice.Out:          {flag: "out", placeholder: "DIR"},
	advice.Name:         {flag: "name", placeholder: "NAME"},
	advice.Rollback:     {flag: "rollback"},
	advice.Prune:        {flag: "prune"},
	advice.Keep:         {flag: "keep", placeholder: "INPUT", repeatable: true},
	advice.Have:         {flag: "have", placeholder: "PATH", repeatable: true},
	advice.VolumeSize:   {flag: "volume-size", placeholder: "SIZE"},
	advice.Platform:     {flag: "platform", placeholder: "LIST"},
	advice.NoSignatures: {flag: "no-signatures"},
	advice.RegistriesD:  {flag: "registries-d", placeholder: "DIR"},
	advice.SignKey:      {flag: "sign-key", placeholder: "FILE"},

	advice.AuthFile:       {flag: "authfile", placeholder: "FILE"},
	advice.CertDir:        {flag: "cert-dir", placeholder: "DIR"},
	advice.PlainHTTP:      {flag: "plain-http", placeholder: "HOST", repeatable: true},
	advice.SkipTLSVerify:  {flag: "skip-tls-verify", placeholder: "HOST", repeatable: true},
	advice.MaxConnections: {flag: "max-connections", placeholder: "N"},
	advice.RetryFor:       {flag: "retry-for", placeholder: "DURATION"},

	advice.RunPin:          {step: "run pinmirror pin"},
	advice.PipeToPin:       {step: "pipe the manifests through 'pinmirror pin -'"},
	advice.RunList:         {step: "run pinmirror list"},
	advice.RunMirror:       {step: "run pinmirror mirror on these inputs"},
	advice.RunSave:         {step: "run the same 'pinmirror save' again"},
	advice.RunPinUpdate:    {step: "run pinmirror pin --update"},
	advice.RunPinOperands:  {step: "run pinmirror pin --operands"},
	advice.RunLoad:         {step: "run pinmirror load"},
	advice.RepairBundles:   {step: "mirror the catalog with --pin"},
	advice.RepairMirror:    {step: "run 'pinmirror mirror --repair' on the same inputs"},
	advice.RepairArchive:   {step: "run 'pinmirror save --repair' on the same inputs"},
	advice.DropPlainHTTP:   {step: "leave it out of --plain-http"},
	advice.RunPackages:     {step: "run pinmirror packages"},
	advice.RunReleases:     {step: "run pinmirror releases"},
	advice.CopySignatures:  {step: "leave out --no-signatures"},
	advice.RunVerify:       {step: "run pinmirror verify"},
	advice.RunRelocate:     {step: "run pin or mirror with --relocate"},
	advice.RelocateSources: {step: "run pin or mirror with --relocate=sources"},
}

// spellAdvice returns a sentence for each purpose, with the flags for all its values.
func spellAdvice(all []advice.Advice) []string {
	var sentences []string
	index := map[advice.Advice]int{}
	for _, each := range all {
		key := withoutRepeatableValue(each)
		if i, seen := index[key]; seen {
			sentences[i] += " " + spellFlag(each)
			continue
		}
		index[key] = len(sentences)
		sentence := spellings[each.Option].step
		if sentence == "" {
			sentence = "pass " + spellFlag(each)
		}
		if each.Purpose != "" {
			sentence = each.Purpose + ", " + sentence
		}
		sentences = append(sentences, sentence)
	}
	return sentences
}

// withoutRepeatableValue returns what is the same in advice that one sentence can give.
func withoutRepeatableValue(a advice.Advice) advice.Advice {
	if spellings[a.Option].repeatable {
		a.Value = ""
	}
	return a
}

// spellFlag returns the flag with its value, ready to paste into a shell.
func spellFlag(a advice.Advice) string {
	s := spellings[a.Option]
	switch {
	case a.Value == "":
		return strings.TrimSpace("--" + s.flag + " " + s.placeholder)
	case s.placeholder == "": // a switch takes its value only after =
		return "--" + s.flag + "=" + a.Value
	case s.placeholder == "PATTERN": // in quotes even where it needs none, so that a * can be added
		return "--" + s.flag + " '" + strings.ReplaceAll(a.Value, "'", `'\''`) + "'"
	}
	return "--" + s.flag + " " + shellescape.Quote(a.Value)
}
