package expr

import (
	"slices"

	"github.com/deltastore/deltastore/schema"
)

// WithCleanNames returns an unbound expression, which may be nil, with the
// [schema.CleanName] of each name in it. columns are those that it will be bound to.
func WithCleanNames(e *Expr, columns schema.Schema) *Expr {
	if e == nil {
		return nil
	}
	return Rewrite(e, func(part *Expr) *Expr {
		if part.Op != OpName {
			return part
		}
		cleaned := *part
		cleaned.Path = CleanPath(part.Path, columns)
		return &cleaned
	})
}

// CleanPath cleans the names of a path, up to any that is a key of one of the columns' maps.
func CleanPath(path schema.Path, columns schema.Schema) schema.Path {
	path = slices.Clone(path)
	for i, name := range path {
		path[i] = schema.CleanName(name)
		if f, _, err := columns.Resolve(path[:i+1]); err == nil && f.Type.Kind == schema.Map {
			break
		}
	}
	return path
}
