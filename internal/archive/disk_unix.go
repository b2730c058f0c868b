//go:build unix

package archive

import (
	"errors"
	"math"
	"os"

	"golang.org/x/sys/unix"
)

// syncDir puts the names in a folder on disk.
func syncDir(root *os.Root, name string) error {
	dir, err := root.Open(name)
	if err != nil {
		return err
	}
	defer dir.Close()
	return syncFile(dir)
}

func isFull(err error) bool { return errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT) }

func isTooLarge(err error) bool { return errors.Is(err, unix.EFBIG) }

// openFileLimit returns how many files this process may have open.
func openFileLimit() uint64 {
	var limit unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_NOFILE, &limit); err != nil {
		return math.MaxUint64
	}
	return uint64(limit.Cur) //nolint:unconvert // the type differs by system
}
