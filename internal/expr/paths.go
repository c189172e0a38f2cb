package expr

import "github.com/deltastore/deltastore/schema"

// ReplacePaths returns a bound tree with each column or struct field that it
// reads, taken as deep as it goes before it uses a whole value, replaced by
// another bound tree of the same type.
func ReplacePaths(e *Expr, replace func(schema.Path, schema.Type) *Expr) *Expr {
	if path, ok := ColumnPath(e); ok {
		return replace(path, e.Type)
	}
	args := make([]*Expr, len(e.Args))
	for i, arg := range e.Args {
		args[i] = ReplacePaths(arg, replace)
	}
	return e.withArgs(args)
}

// Paths returns what [ReplacePaths] would replace. Some may repeat.
func Paths(e *Expr) (paths []schema.Path) {
	if path, ok := ColumnPath(e); ok {
		return []schema.Path{path}
	}
	for _, arg := range e.Args {
		paths = append(paths, Paths(arg)...)
	}
	return paths
}
