//go:build !linux

package storage

import "os"

func startFlush(*os.File, int64, int64) {}
