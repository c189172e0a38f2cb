package objectstore

import (
	"strings"

	"github.com/zeebo/xxh3"
)

// RevisionOf returns the [storage.Info.Revision] of an object with an ETag, which a
// listing may give without the quotes that a header has.
func RevisionOf(etag string) uint64 {
	if etag == "" {
		return 0
	}
	return xxh3.HashString(strings.Trim(etag, `"`))
}
