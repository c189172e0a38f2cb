package storage

import (
	"io/fs"
	"syscall"
)

// revisionOf returns when the inode last changed, which no program can set back.
func revisionOf(stat fs.FileInfo) uint64 { return uint64(stat.Sys().(*syscall.Stat_t).Ctim.Nano()) }
