package operand

import (
	"cmp"
	"context"
	"debug/elf"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync/atomic"

	v1 "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/pinmirror/pinmirror/internal/catalog/layers"
	"github.com/pinmirror/pinmirror/internal/concurrent/gate"
	"github.com/pinmirror/pinmirror/internal/operand/gobinary"
	"github.com/pinmirror/pinmirror/internal/scan"
	"github.com/pinmirror/pinmirror/resolve"
	"github.com/pinmirror/pinmirror/resolve/ref"
)

// readerVersion rises with each change that finds other operands, so that recorded readings are made again.
const readerVersion = 2

// Limits on one image.
const (
	maxImageSize = 8 << 30
	maxOperands  = 2000
)

const (
	// imagesInFlight bounds the downloads, and unpackedAtOnce the memory and the unpacked files on disk.
	imagesInFlight  = 24
	unpackedAtOnce  = 2
	lookupsInFlight = 64
)

type limits struct{ images, unpacked *gate.Gate }

func newLimits() limits { return limits{gate.New(imagesInFlight), gate.New(unpackedAtOnce)} }

var errPastLimit = errors.New("it is past the limit")

func isPastLimit(err error) bool {
	return errors.Is(err, errPastLimit) || errors.Is(err, layers.ErrTooLarge) || errors.Is(err, gobinary.ErrTooLarge)
}

func (f *Finder) defaultHost() string { return cmp.Or(f.DefaultRegistry, ref.DockerHub) }

// read searches an image, and asks the registries about what it finds.
func (f *Finder) read(ctx context.Context, key readingKey, launch *scan.Launch, allowed hosts) (*reading, error) {
	s := newSearch(f.Source, parser{hosts: allowed, defaultHost: f.defaultHost()})
	if err := f.collect(ctx, s, key.image, launch); err != nil {
		return nil, err
	}
	operands, err := s.prove(ctx)
	if err != nil {
		return nil, err
	}
	result := resolve.Reading{Reader: readerVersion, Command: key.command, Programs: s.programs, Operands: operands}
	result.Unsupported = s.hasCode && len(s.programs) == 0
	return &reading{result, s.proof.failures}, nil
}

// collect adds to a search all that an image names.
func (f *Finder) collect(ctx context.Context, s *search, image ref.Ref, launch *scan.Launch) error {
	if err := f.limits.images.Enter(ctx, 0); err != nil {
		return err
	}
	defer f.limits.images.Leave()
	opened, err := f.Store.OpenFor(ctx, image, f.architectures(), f.nearby(image.Repo))
	if err != nil {
		return err
	}
	download, err := opened.Download(ctx, maxImageSize)
	if err != nil {
		return err
	}
	defer download.Remove()
	if err := f.limits.unpacked.Enter(ctx, 0); err != nil {
		return err
	}
	defer f.limits.unpacked.Leave()
	var hasCode atomic.Bool
	files, err := download.Unpack(ctx, func(name string, size int64, magic string) bool {
		if magic == elf.ELFMAG {
			hasCode.Store(true)
		}
		return mayBeStarted(name, size, magic) || mayBeManifest(name, size)
	})
	if err != nil {
		return err
	}
	defer files.Remove()
	s.hasCode = hasCode.Load()
	return s.addFiles(ctx, files, opened.Config, launch)
}

func (s *search) addFiles(ctx context.Context, files *layers.FileSystem, config v1.ImageConfig, launch *scan.Launch,
) error {
	for _, name := range startedPrograms(files, config, launch) {
		if err := s.addProgram(ctx, "/"+name, files.Files[name]); err != nil {
			return fmt.Errorf("reading /%s: %w", name, err)
		}
	}
	manifests, err := manifestsIn(files)
	if err != nil {
		return err
	}
	fillRoles(manifests, environment(config, launch))
	return s.addManifests(ctx, manifests, "")
}

// architectures prefers one that is copied, so that no layer is fetched only to be read.
func (f *Finder) architectures() []string {
	supported := []string{"amd64", "arm64"}
	var copied []string
	for _, platform := range f.Platforms {
		if slices.Contains(supported, platform.Architecture) {
			copied = append(copied, platform.Architecture)
		}
	}
	slices.Sort(copied)
	return append(copied, supported...)
}

func (f *Finder) nearby(repo ref.Repo) *layers.Nearby {
	earlier := f.Earlier()
	if earlier.Images == nil {
		return nil
	}
	if earlier.Place != nil {
		repo = earlier.Place(repo)
	}
	return &layers.Nearby{Source: earlier.Images, Repo: repo}
}

func (s *search) addProgram(ctx context.Context, name, temporary string) error {
	file, err := os.Open(temporary)
	if err != nil {
		return err
	}
	defer file.Close()
	program, err := gobinary.Read(file)
	if errors.Is(err, gobinary.ErrUnsupported) {
		return nil
	} else if err != nil {
		return err
	}
	s.programs = append(s.programs, name)
	if err := s.addLiterals(name, program.Literals); err != nil {
		return err
	}
	return s.addManifests(ctx, program.Files, name)
}
