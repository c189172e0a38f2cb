package frame

import (
	"reflect"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/deltastore/deltastore/internal/batch"
	"github.com/deltastore/deltastore/internal/structs"
	"github.com/deltastore/deltastore/schema"
)

// The field UserID of a struct is stored in the column user_id of a table that has one.
// Within the frame it is UserID wherever the rows are headed, so that the steps mean the
// same in every action. Only the rows that leave the frame get the table's names.

// addRowTypes is called by each leaf of Go values, whose fields must keep their own names.
func (a *action) addRowTypes(types ...reflect.Type) {
	for _, t := range types {
		if !slices.Contains(a.rowTypes, t) {
			a.rowTypes = append(a.rowTypes, t)
		}
	}
}

// matchNames returns the frame's columns with the consumer's names for those that are
// fields of structs.
func (a *action) matchNames(columns schema.Schema) (schema.Schema, error) {
	c := a.consumer
	if len(a.rowTypes) == 0 || len(c.Columns) == 0 || c.ByPosition {
		return columns, nil
	}
	return structs.MatchNames(a.rowTypes, columns, slices.Concat(c.Columns, c.Withheld))
}

// givenNames returns the frame's columns as the consumer is given them.
func (a *action) givenNames(columns schema.Schema) (schema.Schema, error) {
	if a.consumer.KeepsNames {
		return columns, nil
	}
	return a.matchNames(columns)
}

// sameNames reports whether two spellings of the same columns agree at every depth.
func sameNames(a, b schema.Schema) bool {
	return slices.EqualFunc(a, b, func(x, y schema.Field) bool {
		return x.Name == y.Name && sameNames(x.Type.Fields, y.Type.Fields)
	})
}

// inOwnNames returns table with the frame's own name for each column that it is given.
func inOwnNames(table, own, given schema.Schema) schema.Schema {
	if sameNames(own, given) {
		return table
	}
	position := table.Indexer()
	renamed := slices.Clone(table)
	for i, f := range given {
		if j := position(f.Name); j >= 0 {
			renamed[j].Name = own[i].Name
			renamed[j].Type.Fields = inOwnNames(table[j].Type.Fields, own[i].Type.Fields, f.Type.Fields)
		}
	}
	return renamed
}

// relabel gives batches the names of s, at every depth.
func relabel(batches batch.Seq, s schema.Schema) batch.Seq {
	labels := s.Arrow()
	return batch.Map(batches, func(b arrow.RecordBatch) (arrow.RecordBatch, error) {
		return batch.Relabelled(labels, b.Columns(), int(b.NumRows())), nil
	})
}

// otherNames returns the columns as they would be named if [Consumer.KeepsNames] were
// the opposite, or nil if that changes nothing or fails.
func (s *Source) otherNames() schema.Schema {
	other := s.action.consumedOf(s.binding, s.plan)
	if s.action.consumer.KeepsNames {
		other, _ = s.action.matchNames(other)
	}
	if sameNames(other, s.columns) {
		return nil
	}
	return other
}
