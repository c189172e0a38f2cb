package storage_test

import (
	"testing"

	"github.com/deltastore/deltastore/storage"
	"github.com/deltastore/deltastore/storage/storagetest"
)

func TestLocalPassesSuite(t *testing.T) { storagetest.RunSuite(t, storage.Open, t.TempDir()) }

func TestMemoryPassesSuite(t *testing.T) {
	storagetest.RunSuite(t, new(storage.Memory).Open, "memory://root")
}
