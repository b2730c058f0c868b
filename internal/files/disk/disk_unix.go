//go:build unix

package disk

import "golang.org/x/sys/unix"

func freeSpace(dir string) (free int64, known bool) {
	var disk unix.Statfs_t
	err := unix.Statfs(dir, &disk)
	return int64(disk.Bavail) * int64(disk.Bsize), err == nil && disk.Blocks > 0 //nolint:unconvert // the types differ by system
}
