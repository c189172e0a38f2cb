//go:build !linux && !darwin

package storage

import "io/fs"

func revisionOf(fs.FileInfo) uint64 { return 0 }
