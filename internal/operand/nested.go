package operand

import (
	"context"
	"fmt"
	"regexp"

	"github.com/pinmirror/pinmirror/internal/concurrent/parallel"
	"github.com/pinmirror/pinmirror/internal/scan"
	"github.com/pinmirror/pinmirror/resolve/ref"
)

// maxNested bounds the operators that are read because another one starts them.
const maxNested = 32

var (
	operatorName     = regexp.MustCompile(`(operator|controller|controller-manager)(-(rhel|ubi)\d+)?$`)
	errTooManyNested = fmt.Errorf("%w of %d nested operators", errPastLimit, maxNested)
)

// findAll also reads the operands that are named as operators are, and theirs in turn.
func (f *Finder) findAll(ctx context.Context, c container, allowed hosts) scan.Found {
	found := f.find(ctx, c, allowed)
	read := map[ref.Ref]bool{}
	for done := 0; done < len(found.Sites); {
		var nested []container
		for _, site := range found.Sites[done:] {
			repo := site.Ref.Repo
			switch {
			case site.IsSkipped() || !operatorName.MatchString(repo.Path) || repo == c.Ref.Repo || read[site.Ref]:
			case len(read) == maxNested:
				found.Add(f.unread(container{site, c.csv}, errTooManyNested))
			default:
				read[site.Ref] = true
				nested = append(nested, container{site, c.csv})
			}
		}
		done = len(found.Sites)
		results := parallel.Map(imagesInFlight, nested, func(n container) scan.Found { return f.find(ctx, n, allowed) })
		for _, result := range results {
			found.Add(result)
		}
	}
	return found
}
