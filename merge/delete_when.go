package merge

import (
	"context"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/bitutil"

	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/internal/batch"
	"github.com/deltastore/deltastore/internal/env"
	"github.com/deltastore/deltastore/internal/expr"
	"github.com/deltastore/deltastore/internal/lists"
	"github.com/deltastore/deltastore/internal/write"
	"github.com/deltastore/deltastore/schema"
	"github.com/deltastore/deltastore/txlog"
)

// deleteColumn is the source's last column once markDeletions has added it. It says
// whether a row deletes its key, and is never NULL and never stored.
const deleteColumn = "__deltastore_deleted"

func deleteField() schema.Field { return schema.Column(deleteColumn, schema.Of(schema.Boolean)) }

// booleans returns n values, which are true at the given positions.
func booleans(n int, trueAt []int32) arrow.Array {
	bits := batch.NewBitmap(n)
	for _, i := range trueAt {
		bitutil.SetBit(bits, int(i))
	}
	return batch.FromBits(n, bits, nil)
}

// parseDeleteWhen returns the condition, or nil if there is none.
func parseDeleteWhen(opts UpsertOptions) (*expr.Expr, error) {
	condition, err := conditionTree(SQL(opts.DeleteWhen))
	if opts.DeleteFlag != "" {
		condition = expr.Or(expr.Name(opts.DeleteFlag), condition)
	}
	remembers := condition != nil || opts.Envelope != "" || opts.KeepHistory || opts.Partial && opts.LatestBy != ""
	switch {
	case err != nil:
		return nil, err
	case opts.RememberDeletes < 0:
		return nil, deltaerr.InvalidArgument.Errorf("the time to remember deletions cannot be negative, as %v is", opts.RememberDeletes)
	case opts.LatestBy == "" && (condition != nil && !opts.InOrder || opts.ForgetDeletes):
		advice := deltaerr.Advice{deltaerr.LatestBy.Use("with the column that orders a key's changes")}
		return nil, deltaerr.InvalidArgument.Advise(advice, "a deletion must be ordered among the other changes of its key")
	case opts.RememberDeletes > 0 && !remembers:
		return nil, deltaerr.InvalidArgument.Errorf("a time to remember deletions applies only to the upsert's own, and it has no condition for deleting; give one, or leave out the time")
	case condition == nil:
		return nil, nil
	case expr.Contains(condition, expr.IsSubquery):
		return nil, deltaerr.SubqueryInMerge.At(condition.Pos, "the condition for deleting cannot have a subquery; compute it in the source")
	case !expr.Deterministic(condition):
		return nil, deltaerr.NonDeterministic.At(condition.Pos, "the condition for deleting, %s, may differ each time; compute it in the source", condition)
	}
	return condition, nil
}

// testedColumns returns the names that the condition for deleting may mean as columns.
func (u upsert) testedColumns() (names []string) {
	if u.deleteWhen == nil {
		return nil
	}
	for node := range expr.Nodes(u.deleteWhen) {
		if node.Op != expr.OpName {
			continue
		}
		names = append(names, node.Path[0])
		if len(node.Path) > 1 && strings.EqualFold(node.Path[0], defaultSourceAlias) {
			names = append(names, node.Path[1])
		}
	}
	return names
}

// markDeletions adds deleteColumn to the source, if the upsert has a condition for
// deleting. It drops the columns that are there only for that condition, which
// may name them by their other names.
func (u upsert) markDeletions(e *env.Env, in input, snap *txlog.Snapshot) (input, error) {
	if u.deleteWhen == nil {
		if in.Schema.Index(deleteColumn) >= 0 {
			return input{}, deltaerr.InvalidArgument.Errorf("the source has a column %s, which is a reserved name; rename it", deleteColumn)
		}
		return in, nil
	}
	if u.cleansNames {
		u.deleteWhen = expr.WithCleanNames(u.deleteWhen, in.Schema)
	}
	scope := write.Scope(e, in.Schema)
	scope.Qualifiers = slices.Repeat([]string{defaultSourceAlias}, len(in.Schema))
	condition, err := scope.BindCondition(u.deleteWhen)
	if err != nil && in.otherNames != nil {
		scope.Schema = in.otherNames
		condition, err = scope.BindCondition(u.deleteWhen)
	}
	if err != nil {
		return input{}, unresolved(err, "the condition for deleting reads only the source: ")
	}
	reads := expr.Columns(condition)
	kept := slices.DeleteFunc(lists.Ascending(len(in.Schema)), func(i int) bool {
		name := in.Schema[i].Name
		return name == deleteColumn || slices.Contains(reads, i) && !u.stores(name, snap)
	})
	marked := append(in.Schema.Select(kept), deleteField())
	in.Schema = marked
	in.mark = func(b arrow.RecordBatch) (arrow.RecordBatch, error) {
		deleting, err := expr.Filter(condition, b)
		if err != nil {
			return nil, err
		}
		n := int(b.NumRows())
		columns := append(lists.Map(kept, b.Column), booleans(n, deleting))
		return batch.New(marked, columns, n), nil
	}
	in.Batches = batch.Map(in.Batches, in.mark)
	return in, nil
}

// stores reports whether a column of the source is meant for the table. Where the table
// takes its columns from the source, each is: it may be data as well as a flag.
func (u upsert) stores(column string, snap *txlog.Snapshot) bool {
	if column == u.deleteFlag {
		return false
	}
	isCompared := slices.ContainsFunc(u.compared(), func(path schema.Path) bool { return strings.EqualFold(path[0], column) })
	return snap == nil || u.addsColumns || isCompared || snap.Schema().Index(column) >= 0
}

// onlyDeletes reports whether each row of the source deletes its key. Such a source needs
// no more than keys and positions, and a file of JSON deletions often has no more.
func (s *spooledSource) onlyDeletes(ctx context.Context) (bool, error) {
	flag := s.spool.Schema().Index(deleteColumn)
	if flag < 0 {
		return false, nil
	}
	if err := s.load(ctx); err != nil {
		return false, err
	}
	for b, err := range s.spool.Batches() {
		if err != nil || len(batch.Selected(b.Column(flag))) < int(b.NumRows()) {
			return false, err
		}
	}
	return true, nil
}

// withoutDeleteColumn returns the columns of a source that are stored.
func withoutDeleteColumn(source schema.Schema) schema.Schema {
	if last := len(source) - 1; last >= 0 && source[last].Name == deleteColumn {
		return source[:last:last]
	}
	return source
}

// withDeletions returns an upsert's update and insert, made to follow deleteColumn:
//
//	WHEN MATCHED AND it deletes AND it is no older THEN DELETE
//	WHEN MATCHED AND it is no older THEN UPDATE SET *
//	WHEN NOT MATCHED AND it does not delete THEN INSERT *
func withDeletions(update, insert Clause) []Clause {
	deletes := qualified(defaultSourceAlias, schema.Path{deleteColumn})
	insert.condition = expr.Call("not", deletes)
	return []Clause{{kind: whenMatched, delete: true, condition: expr.And(deletes, update.condition)}, update, insert}
}
