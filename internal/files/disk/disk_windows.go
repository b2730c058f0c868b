package disk

import "golang.org/x/sys/windows"

func freeSpace(dir string) (free int64, known bool) {
	var available uint64
	name, err := windows.UTF16PtrFromString(dir)
	known = err == nil && windows.GetDiskFreeSpaceEx(name, &available, nil, nil) == nil
	return int64(available), known
}
