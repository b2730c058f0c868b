package main

import (
	"errors"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/pinmirror/pinmirror/internal/archive"
	"github.com/pinmirror/pinmirror/internal/outdir"
	"github.com/pinmirror/pinmirror/internal/workflow"
)

type saveCommand struct {
	selection     selectionFlags
	copy          copyFlags
	signatures    signatureFlags
	to, out, name string
	prune         bool
	have          []string
	volumeSize    byteSize
}

func newSaveCommand() *cobra.Command {
	var s saveCommand
	cmd := &cobra.Command{
		Use:   "save INPUT... --to ARCHIVE",
		Short: "Copy the images to an archive, to carry across a gap",
		Long: `Copy every image that the inputs need to an OCI image layout, with all platforms and signatures.
An archive that exists is added to. A run that stops for any reason is finished by running it again,
and until one ends without an error, the archive is unfinished and load refuses it.

` + inputHelp,
		Example: `  pinmirror save --pin . --to /mnt/disk/images
  pinmirror save images.txt --to images.tar --volume-size 4GB --have inventory.json`,
		RunE: s.run,
	}
	cmd.Flags().StringVar(&s.to, "to", "", "the `ARCHIVE`: a folder, or a file whose name ends in .tar")
	cobra.CheckErr(cmd.MarkFlagRequired("to"))
	cmd.Flags().StringArrayVar(&s.have, "have", nil,
		"leave out the blobs of the inventory or earlier archive at `PATH`, and continue its history (repeatable)")
	cmd.Flags().Var(&s.volumeSize, "volume-size", "write a tar in volumes of at most `SIZE`, such as 4GB for FAT32")
	cmd.Flags().StringVar(&s.out, "out", outdir.DefaultDir,
		"the `DIR` of earlier runs, whose catalogs get an upgrade path; it is only read")
	cmd.Flags().StringVar(&s.name, "name", "", "the job's `NAME`: take only its history from an inventory, and load the archive under it")
	cmd.Flags().BoolVar(&s.prune, "prune", false, "drop the images and operators that these inputs no longer need")
	s.selection.registerForCopy(cmd)
	registerReachable(cmd, &s.selection.relocate.Reachable)
	s.copy.register(cmd)
	s.signatures.registerForCopy(cmd, true)
	return cmd
}

func (s *saveCommand) validate() error {
	switch {
	case s.to == "" || s.to == "-":
		return usagef("--to needs a folder or a .tar file")
	case slices.Contains([]string{".gz", ".tgz", ".xz", ".zst", ".zip"}, filepath.Ext(s.to)):
		return usagef("--to needs a folder or a .tar file: an archive is not compressed, since layers are already")
	case s.volumeSize != 0 && s.volumeSize < archive.MinVolumeSize:
		return usagef("--volume-size must be at least %d bytes: give it a unit, as in 4GB", archive.MinVolumeSize)
	}
	return checkArchivePath(s.to)
}

func (s *saveCommand) run(cmd *cobra.Command, args []string) (err error) {
	if err := s.validate(); err != nil {
		return err
	}
	r := s.copy.reporter(cmd)
	runner, err := s.selection.network.runner(r)
	if err != nil {
		return err
	}
	job := workflow.SaveJob{
		Copy:       s.copy.options,
		To:         s.to,
		Out:        s.out,
		Name:       s.name,
		Prune:      s.prune,
		Have:       s.have,
		VolumeSize: int64(s.volumeSize),
	}
	if job.Selection, err = s.selection.selectionForCopy(cmd, args, s.copy); err != nil {
		return err
	}
	if runner.Signatures, err = s.signatures.read(cmd); err != nil {
		return err
	}
	result, err := runner.Save(cmd.Context(), job)
	return finish(cmd, s.copy.format, result, errors.Join(err, r.err))
}
