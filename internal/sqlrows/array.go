package sqlrows

import (
	"fmt"

	"github.com/deltastore/deltastore/internal/pgvalue"
)

// splitArray returns the elements of an array as PostgreSQL prints it, such as {1,NULL,"a b"}.
// Each is a string or nil.
func splitArray(text string) ([]any, error) {
	array := []byte(text)
	if dimensions, startsAtOne := pgvalue.Shape(array); dimensions > 1 || dimensions == 1 && !startsAtOne {
		return nil, inexact("give the column the type string", "an array must have one dimension and start at 1")
	}
	var elements []any
	splitter := pgvalue.Splitter{Delimiter: ','}
	rest, err := splitter.Cut(array, func(element []byte) error {
		if element == nil {
			elements = append(elements, nil)
		} else {
			elements = append(elements, string(element))
		}
		return nil
	})
	if err != nil || len(rest) > 0 {
		return nil, fmt.Errorf("%.60q is not an array as PostgreSQL prints it", text)
	}
	return elements, nil
}
