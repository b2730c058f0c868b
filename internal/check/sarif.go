package check

import (
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pinmirror/pinmirror/icsp"
)

var titles = map[Code]string{
	PulledByTag:              "Image is pulled by tag",
	StaleDigest:              "Digest was left beside a changed tag",
	TagConflict:              "One tag is pinned to two digests",
	MisspeltHost:             "Host is spelt so that no mirror rule matches it",
	NotRelated:               "Image is missing from relatedImages",
	FalseClaim:               "CSV claims to work disconnected and does not",
	NotScanned:               "Input could not be scanned",
	UnknownImage:             "Image cannot be known from the files",
	UnpairedOperand:          "Operator names an image whose version is not known",
	UntaggedName:             "Image name has no tag",
	CatalogSecurity:          "CatalogSource has no securityContextConfig",
	PolicyConflict:           "Mirror rules would not reach the nodes",
	NotFromMirror:            "Reference does not name the mirror",
	FetchedFromSource:        "Controller fetches from a server outside the gap",
	NotMirrored:              "Chart or artifact has not been copied to the mirror",
	Notice:                   "Note on an input",
	Code(icsp.Uncovered):     "No mirror rule covers the image",
	Code(icsp.Hidden):        "Mirror rule is hidden by a longer one",
	Code(icsp.TagBlocked):    "Tag is pulled from a source that is never contacted",
	Code(icsp.MirrorBlocked): "Every mirror of the image is blocked",
}

type object = map[string]any

// SARIF returns the findings as a SARIF 2.1.0 log, ready to be encoded as JSON. describe gives a finding's text.
func SARIF(findings []Finding, describe func(Finding) string) any {
	var codes []Code
	rules, results := []object{}, []object{}
	for _, f := range findings {
		if !slices.Contains(codes, f.Code) {
			codes = append(codes, f.Code)
			rules = append(rules, object{"id": f.Code, "shortDescription": object{"text": titles[f.Code]}})
		}
		// In a SARIF message, brackets make links.
		text := strings.NewReplacer("[", `\[`, "]", `\]`).Replace(describe(f))
		result := object{
			"ruleId": f.Code, "ruleIndex": slices.Index(codes, f.Code),
			"level": f.Severity(), "message": object{"text": text},
		}
		if f.File != "" && !strings.HasPrefix(f.File, "-") { // standard input and flags have no address
			result["locations"] = []object{{"physicalLocation": object{
				"artifactLocation": object{"uri": uri(f.File)},
				"region":           object{"startLine": max(1, f.Line)},
			}}}
		}
		results = append(results, result)
	}
	return object{
		"$schema": "https://json.schemastore.org/sarif-2.1.0.json",
		"version": "2.1.0",
		"runs":    []object{{"tool": object{"driver": object{"name": "pinmirror", "rules": rules}}, "results": results}},
	}
}

func uri(file string) string {
	address := url.URL{Path: filepath.ToSlash(file)}
	if filepath.IsAbs(file) {
		address.Scheme, address.Path = "file", "/"+strings.TrimPrefix(address.Path, "/")
	}
	return address.String()
}
