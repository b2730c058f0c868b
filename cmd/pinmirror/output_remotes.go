package main

import (
	"fmt"
	"strings"

	"github.com/pinmirror/pinmirror/resolve"
)

// needsRemotes says what a cluster still fetches from a Git repository or a file server.
func (r *reporter) needsRemotes(remotes []resolve.Remote) {
	const most = 20
	if len(remotes) == 0 {
		return
	}
	var lines strings.Builder
	for _, remote := range remotes[:min(len(remotes), most)] {
		lines.WriteString("\n  " + remote.URL)
		switch remote.Revision {
		case "":
		case remote.Commit:
			fmt.Fprintf(&lines, " at %.12s", remote.Commit)
		default:
			fmt.Fprintf(&lines, " at %s (commit %.12s)", remote.Revision, remote.Commit)
		}
	}
	if len(remotes) > most {
		fmt.Fprintf(&lines, "\n  and %d more (the lock lists all)", len(remotes)-most)
	}
	say(r.cmd, "Git repositories and files are not mirrored. These must be reachable from inside, "+
		"wherever the manifests are built:%s", &lines)
}
