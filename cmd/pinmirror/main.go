// Command pinmirror pins the images of Kubernetes and OLM manifests to digests,
// copies them to a mirror, and writes the rules that send a cluster's pulls there.
package main

import (
	"cmp"
	"context"
	"errors"
	"io"
	"log"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/pinmirror/pinmirror/internal/concurrent/parallel"
	"github.com/pinmirror/pinmirror/internal/files/cache"
	"github.com/pinmirror/pinmirror/internal/workflow"
)

const (
	exitDone    = 0
	exitNotDone = 1
	exitUsage   = 2
)

// userCache serves every job of the process.
var userCache = cache.User()

func main() { os.Exit(run()) }

func run() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second Ctrl-C kills
	defer userCache.Close()
	limitMemory()

	log.SetOutput(io.Discard) // Helm logs the values that it cannot merge
	root := newRootCommand()
	if stderr, ok := helmsStderr(); ok {
		root.SetErr(stderr)
	}
	root.SetIn(interruptibleReader{ctx, os.Stdin})
	started := false
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		// Cobra checks these after this hook, when their errors could no longer be told from a command's.
		err := checkFlags(cmd)
		started = err == nil
		return err
	}
	cmd, err := root.ExecuteContextC(ctx)
	switch {
	case err == nil:
		return exitDone
	case ctx.Err() != nil:
		say(cmd, "Interrupted. Run the same command again to finish.")
		return exitNotDone
	case errors.Is(err, errChanged):
		return exitNotDone
	case !started || errors.As(err, new(workflow.OptionError)):
		printErrors(cmd, err)
		say(cmd, "Run '%s --help' for usage.", cmd.CommandPath())
		return exitUsage
	}
	printErrors(cmd, err)
	return exitNotDone
}

// interruptibleReader gives up when its context ends, though a read from a terminal or a pipe can't be stopped.
type interruptibleReader struct {
	ctx context.Context
	in  io.Reader
}

func (r interruptibleReader) Read(p []byte) (int, error) {
	type result struct {
		n   int
		err error
	}
	read, err := parallel.Await(r.ctx, func() result {
		n, err := r.in.Read(p)
		return result{n, err}
	})
	return read.n, cmp.Or(err, read.err)
}

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "pinmirror",
		Short: "Make Kubernetes and OLM manifests work in a cluster with no internet",
		Long: `pinmirror finds every image that manifests need, pins each to a digest in the file itself,
copies the images to an internal registry, and writes the objects that send a cluster's pulls there.`,
		Example:       "  pinmirror mirror --pin . --to registry.internal/mirror",
		Version:       thisBuild().Version,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	addGroup(root, "Find and pin images:", newListCommand(), newCheckCommand(), newPinCommand(), newPackagesCommand(),
		newReleasesCommand())
	addGroup(root, "Fill a mirror:", newMirrorCommand(), newPolicyCommand(), newVerifyCommand(), newReportCommand(), newPruneCommand())
	addGroup(root, "Cross a gap on a disk:", newSaveCommand(), newLoadCommand(), newInventoryCommand(), newServeCommand())
	addGroup(root, "Work within other tools:", newPinningCommand(), newPostRenderCommand(), newKRMCommand())
	root.AddCommand(newVersionCommand())
	root.SetFlagErrorFunc(explainFlag)
	groupFlags(root)
	addCompletion(root)
	return root
}

// addGroup adds commands under a title in the help.
func addGroup(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title})
	for _, cmd := range commands {
		cmd.GroupID = title
		root.AddCommand(cmd)
	}
}
