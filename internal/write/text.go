package write

import (
	"slices"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/internal/batch"
	"github.com/deltastore/deltastore/internal/scalar"
	"github.com/deltastore/deltastore/schema"
)

// checkText refuses a string that is not UTF-8, since one would make its whole
// file unreadable to most engines.
func checkText(a arrow.Array, t schema.Type, path schema.Path) error {
	if !t.Contains(schema.String) {
		return nil
	}
	if t.Kind != schema.String {
		for i, child := range children(a, t) {
			if err := checkText(child, t.Fields[i].Type, path.Child(t.Fields[i].Name)); err != nil {
				return err
			}
		}
		return nil
	}
	offsets, data := batch.Bytes(a)
	end := offsets[a.Len()]
	splitsRune := func(at int32) bool { return at < end && !utf8.RuneStart(data[at]) }
	if all := data[offsets[0]:end]; scalar.IsASCII(all) || utf8.Valid(all) && !slices.ContainsFunc(offsets, splitsRune) {
		return nil
	}
	for i := range a.Len() {
		if value := data[offsets[i]:offsets[i+1]]; a.IsValid(i) && !utf8.Valid(value) {
			return deltaerr.InvalidText.Errorf("column %s is a string, but a row has %.60q, which is not UTF-8; store it as binary, or encode it", path, value)
		}
	}
	return nil
}
