package merge

import (
	"context"
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/deltastore/deltastore/internal/batch"
	"github.com/deltastore/deltastore/internal/env"
	"github.com/deltastore/deltastore/internal/exec"
	"github.com/deltastore/deltastore/internal/scan"
	"github.com/deltastore/deltastore/schema"
)

// edits are a batch of changes to a table. Each is the address of a row, the
// number of the action to take on it, and the source row that it matched: at
// first that row's number, and later its columns.
//
// An address is that of [scan.Options.Addresses]. A row to insert has one past
// all files, in the source's order.
type edits struct{ arrow.RecordBatch }

const (
	// firstInsert is the address of the source's first row.
	firstInsert = math.MaxInt64/2 + 1
	insertFile  = firstInsert >> scan.AddressBits
	// noAction marks a match for which no clause's condition holds.
	noAction = -1
	// noRow is the source row of a target row that has no match.
	noRow = -1
	// rowColumn is where the source row starts.
	rowColumn = 2
)

func numberedSchema() schema.Schema { return editSchema(schema.Schema{bigint("row")}) }

func bigint(name string) schema.Field { return schema.Column(name, schema.Of(schema.Long)) }

func longs(values []int64) arrow.Array {
	return batch.FromValues(arrow.PrimitiveTypes.Int64, values, nil)
}

func ints(values []int32) arrow.Array {
	return batch.FromValues(arrow.PrimitiveTypes.Int32, values, nil)
}

func sortEdits(ctx context.Context, e *env.Env, s schema.Schema, in batch.Seq) batch.Seq {
	return exec.Sort(ctx, e, batch.Stream{Schema: s, Batches: in}, []exec.SortKey{{Column: 0}})
}

// editSchema returns the schema of edits whose source rows have the schema s.
func editSchema(s schema.Schema) schema.Schema {
	return slices.Concat(schema.Schema{bigint("address"), schema.Column("action", schema.Of(schema.Integer))}, s)
}

func (e edits) len() int              { return int(e.NumRows()) }
func (e edits) addresses() []int64    { return batch.Values[int64](e.Column(0)) }
func (e edits) actions() []int32      { return batch.Values[int32](e.Column(1)) }
func (e edits) source() []arrow.Array { return e.Columns()[rowColumn:] }
func (e edits) rows() []int64         { return batch.Values[int64](e.Column(rowColumn)) }

// cut divides edits in address order into those before an address and the rest.
func (e edits) cut(address int64) (before, rest edits) {
	i, _ := slices.BinarySearch(e.addresses(), address)
	return e.split(i)
}

func (e edits) split(i int) (before, rest edits) {
	return edits{batch.SliceRows(e, 0, i)}, edits{batch.SliceRows(e, i, e.len())}
}

// positions returns the places of the edited rows in their file.
func (e edits) positions() []int64 {
	positions := make([]int64, e.len())
	for i, address := range e.addresses() {
		positions[i] = positionOf(address)
	}
	return positions
}

// withAction returns the edits that some clause takes.
func (e edits) withAction() arrow.RecordBatch {
	kept := make([]int32, 0, e.len())
	for i, action := range e.actions() {
		if action != noAction {
			kept = append(kept, int32(i))
		}
	}
	return takeRows(e.RecordBatch, kept)
}

// byAction returns, for each of n actions, the edits that take it.
func (e edits) byAction(n int) [][]int32 {
	groups := make([][]int32, n)
	for i, a := range e.actions() {
		groups[a] = append(groups[a], int32(i))
	}
	return groups
}

func fileOf(address int64) int       { return int(address >> scan.AddressBits) }
func positionOf(address int64) int64 { return address & (1<<scan.AddressBits - 1) }

func addressOf(file int, position int64) int64 { return int64(file)<<scan.AddressBits + position }

// inTurn yields the batches of each part, one after the other.
func inTurn(ctx context.Context, parts ...batch.Seq) batch.Seq {
	return exec.Produce(ctx, func(emit exec.Emit) error {
		for _, part := range parts {
			if err := emit.All(part); err != nil {
				return err
			}
		}
		return nil
	})
}
