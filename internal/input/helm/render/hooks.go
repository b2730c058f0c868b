package render

import (
	"slices"
	"strings"

	"github.com/pinmirror/pinmirror/internal/document"
)

const hookAnnotation = "helm.sh/hook"

// withoutTests removes the objects that only helm test creates.
func withoutTests(stream string) string {
	if !strings.Contains(stream, hookAnnotation) {
		return stream
	}
	const separator = "\n---"
	parts := strings.Split(stream, separator)
	for i, part := range parts {
		if isTest(part) {
			parts[i] = strings.Repeat("\n", strings.Count(part, "\n")) // messages give the lines of the others
		}
	}
	return strings.Join(parts, separator)
}

func isTest(object string) bool {
	_, roots, err := document.Parse("", []byte(object))
	if err != nil || len(roots) != 1 {
		return false // the scan reports a fault
	}
	annotations := roots[0].Get("metadata", "annotations")
	isOtherHook := func(hook string) bool { return !strings.HasPrefix(strings.TrimSpace(hook), "test") }
	hooks := strings.Split(annotations.Get(hookAnnotation).Text(), ",")
	return !slices.ContainsFunc(hooks, isOtherHook) && annotations.Get("argocd.argoproj.io/hook") == nil
}
