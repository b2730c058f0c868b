// Package disk tells how much room a file system has.
package disk

// Free returns the bytes that can be written below a folder, if its file system tells.
func Free(dir string) (free int64, known bool) { return freeSpace(dir) }
