package bind

import (
	"errors"
	"slices"
	"strings"

	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/internal/expr"
	"github.com/deltastore/deltastore/internal/filemeta"
	"github.com/deltastore/deltastore/internal/lists"
	"github.com/deltastore/deltastore/internal/plan"
	"github.com/deltastore/deltastore/internal/suggest"
	"github.com/deltastore/deltastore/schema"
)

// _metadata and input_file_name read columns of a scan that no star includes. They follow
// the rows through every step that keeps rows apart, until pruning drops the unread ones.
// Few queries want them, and all would pay for the wider plans. So scans first have none,
// and a query that fails for want of them is bound again; see [LacksMetadata].

// WithMetadata returns the rows of a scan whose columns past width are those of package filemeta.
func WithMetadata(n *plan.Node, width int) Relation {
	r := Of(n)
	r.columns, r.metadata = r.columns[:width:width], r.columns[width:]
	for i := range r.metadata {
		r.metadata[i].name = filemeta.Field(i).String()
	}
	return r
}

// ShowingRecords returns r with one more column, which has each row's [filemeta.Record]. In
// a join that is of the first scan to have one.
func (b Binder) ShowingRecords(r Relation) (Relation, error) {
	record := expr.Null(filemeta.Record.Type())
	for _, c := range slices.Backward(matching(r.metadata, nil, filemeta.Record.String())) {
		if own := expr.Column(r.fields, c.index); record.Op == expr.OpLiteral {
			record = own
		} else {
			record = expr.Call("coalesce", own, record)
		}
	}
	record, err := b.checker().Bind(record)
	if err != nil {
		return Relation{}, err
	}
	exprs := lists.Map(r.columns, func(c column) *expr.Expr { return expr.Column(r.fields, c.index) })
	names := lists.Map(r.columns, func(c column) string { return c.name })
	return Of(plan.Project(r.node, append(exprs, record), append(names, filemeta.RecordColumn))), nil
}

// A metadataError is that of an expression which found no metadata.
type metadataError struct{ error }

func (e metadataError) Unwrap() error { return e.error }

// LacksMetadata reports whether err might not arise if the scans were made by [WithMetadata].
func LacksMetadata(err error) bool {
	_, ok := errors.AsType[metadataError](err)
	return ok
}

// metadataUnder returns the metadata of the scans that a prefix, which may be empty, qualifies.
func (r Relation) metadataUnder(prefix schema.Path) []column {
	return slices.DeleteFunc(slices.Clone(r.metadata), func(c column) bool { return !c.qualifiedBy(prefix) })
}

// scansIn counts the scans that some metadata is of.
func scansIn(metadata []column) int { return len(matching(metadata, nil, filemeta.Path.String())) }

func (r Relation) isMetadata(e *expr.Expr) bool {
	return slices.ContainsFunc(r.metadata, func(c column) bool { return c.index == e.Index })
}

// cutMetadata returns what comes before and after _metadata in a name.
func cutMetadata(path schema.Path) (prefix, fields schema.Path, found bool) {
	i := slices.IndexFunc(path, func(part string) bool { return strings.EqualFold(part, filemeta.Column) })
	if i < 0 {
		return nil, nil, false
	}
	return path[:i], path[i+1:], true
}

// hasMetadata reports whether a name is, or is in, the _metadata of a scan of r.
func (r Relation) hasMetadata(path schema.Path) bool {
	if len(r.metadata) == 0 {
		return false
	}
	prefix, _, found := cutMetadata(path)
	return found && len(r.metadataUnder(prefix)) > 0
}

// meansMetadata reports whether a name holds _metadata, and is no column's.
func (r Relation) meansMetadata(path schema.Path) bool {
	if _, _, found := cutMetadata(path); !found {
		return false
	}
	columns, _ := r.match(path)
	return len(columns) == 0
}

// lookUpMetadata resolves a name of which [Relation.meansMetadata] is true.
func (b Binder) lookUpMetadata(r Relation, name *expr.Expr) (*expr.Expr, error) {
	prefix, fields, _ := cutMetadata(name.Path)
	metadata := r.metadataUnder(prefix)
	switch scans := scansIn(metadata); {
	case scans == 0:
		return nil, metadataError{deltaerr.UnresolvedColumn.At(name.Pos,
			"no column %s; only rows that come straight from files or a table have _metadata, so select it before they are grouped, cached or changed", name.Path)}
	case scans > 1:
		return nil, deltaerr.AmbiguousReference.At(name.Pos, "%s could be that of %d tables; qualify it with an alias", name.Path, scans)
	}
	metadata = metadata[filemeta.Path:]
	if len(fields) == 0 {
		return b.checker().Bind(r.metadataStruct(metadata, name.Pos))
	}
	found := matching(metadata, nil, fields[0])
	if len(found) == 0 {
		names := lists.Map(metadata, func(c column) string { return c.name })
		return nil, deltaerr.FieldNotFound.At(name.Pos, "_metadata has no field %s%s", schema.Quote(fields[0]), suggest.Hint(fields[0], names))
	}
	return b.checker().Bind(withFields(r.referenceAt(found[0], name.Pos), fields[1:], name.Pos))
}

func (r Relation) referenceAt(c column, pos deltaerr.Position) *expr.Expr {
	e := expr.Column(r.fields, c.index)
	e.Pos = pos
	return e
}

// metadataStruct returns _metadata as a whole. It is NULL where an outer join found no row.
func (r Relation) metadataStruct(metadata []column, pos deltaerr.Position) *expr.Expr {
	var args []*expr.Expr
	for _, c := range metadata {
		name, _ := expr.Lit(c.name)
		args = append(args, name, r.referenceAt(c, pos))
	}
	return expr.Call("case", expr.Call("isnotnull", r.referenceAt(metadata[0], pos)), expr.Call("named_struct", args...))
}

// inputFileFunctions has the field that each reads, and its value for rows of no file.
var inputFileFunctions = map[string]struct {
	field    filemeta.Field
	fileless any
}{
	"input_file_name":         {filemeta.InputName, ""},
	"input_file_block_start":  {filemeta.BlockStart, int64(-1)},
	"input_file_block_length": {filemeta.BlockLength, int64(-1)},
}

func callsInputFile(e *expr.Expr) bool {
	if e.Op != expr.OpCall || len(e.Args) > 0 {
		return false
	}
	_, ok := inputFileFunctions[e.Name]
	return ok
}

// resolveInputFile replaces the calls of input_file_name and its kin by columns of r.
func (r Relation) resolveInputFile(e *expr.Expr) (*expr.Expr, error) {
	if !expr.Contains(e, callsInputFile) {
		return e, nil
	}
	return expr.TryReplace(e, func(call *expr.Expr) (*expr.Expr, error) {
		if !callsInputFile(call) {
			return nil, nil
		}
		function := inputFileFunctions[call.Name]
		switch scans := scansIn(r.metadata); {
		case scans == 1:
			// An outer join may have found no row of the scan.
			fileless, err := expr.Lit(function.fileless)
			return expr.Call("coalesce", r.referenceAt(r.metadata[function.field], call.Pos), fileless), err
		case scans > 1:
			return nil, deltaerr.MultipleSources.At(call.Pos, "%s could be of %d tables; select it before the join, or use alias._metadata", call, scans)
		case r.node != nil && !r.node.ReadsFiles():
			return expr.Lit(function.fileless)
		}
		return nil, metadataError{deltaerr.UnsupportedFeature.At(call.Pos,
			"%s needs rows that come straight from files or a table; select it before they are grouped, cached or changed", call)}
	})
}

// carryMetadata returns the expressions of a projection of r, and then its metadata. It
// also returns the columns that the metadata has in the result.
func (r Relation) carryMetadata(exprs []*expr.Expr) ([]*expr.Expr, []column) {
	metadata := lists.Map(r.metadata, func(c column) column {
		exprs = append(exprs, expr.Column(r.fields, c.index))
		return c.movedTo(len(exprs) - 1)
	})
	return exprs, metadata
}

func isOfOneScan(r Relation) bool { return scansIn(r.metadata) == 1 }

// showingMetadata returns rows of one scan with the metadata that all files have as
// their last columns. A union treats those as it does the others.
func (r Relation) showingMetadata() Relation {
	shown := slices.Clone(r.metadata[:filemeta.OfFiles])
	for i, f := range filemeta.Schema(filemeta.OfFiles) {
		shown[i].name = f.Name
	}
	return newRelation(r.node, slices.Concat(r.columns, shown))
}

func withMetadataFields(s schema.Schema) schema.Schema {
	return slices.Concat(s, filemeta.Schema(filemeta.OfFiles))
}
