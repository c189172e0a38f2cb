package storage

import (
	"os"

	"golang.org/x/sys/unix"
)

// startFlush starts writing a range of f to the disk, and does not wait. It is
// only a hint: Sync still makes the file durable, and reports a failure to write.
func startFlush(f *os.File, offset, length int64) {
	_ = unix.SyncFileRange(int(f.Fd()), offset, length, unix.SYNC_FILE_RANGE_WRITE)
}
