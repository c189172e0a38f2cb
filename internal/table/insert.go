package table

import (
	"cmp"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/internal/batch"
	"github.com/deltastore/deltastore/internal/bind"
	"github.com/deltastore/deltastore/schema"
)

// InsertColumns match the columns of an INSERT's rows to the table's.
type InsertColumns struct {
	// Targets are the columns that the rows give, in order unless ByName is set.
	Targets schema.Schema
	ByName  bool
	// HowByName says how to have them matched by name, for a statement that lacks BY NAME.
	HowByName string
	// Unnamed says that the rows are a VALUES list, whose columns have no names of the user's.
	Unnamed bool
	// AllowExtra lets the rows have more columns than Targets, which the table then gains.
	AllowExtra bool
	// Fixed are more columns, each with one value for all rows: that of the PARTITION clause.
	Fixed       schema.Schema
	FixedValues []arrow.Array
}

// arrange returns rows under the names of the table's columns. With a nil c they are already.
func (c *InsertColumns) arrange(rows batch.Stream) (batch.Stream, error) {
	if c == nil {
		return rows, nil
	}
	given, err := c.rename(rows.Schema)
	if err != nil {
		return batch.Stream{}, err
	}
	all := slices.Concat(given, c.Fixed)
	rows.Schema = all
	rows.Batches = batch.Map(rows.Batches, func(b arrow.RecordBatch) (arrow.RecordBatch, error) {
		n := int(b.NumRows())
		columns := make([]arrow.Array, 0, len(all))
		for i, f := range given {
			columns = append(columns, batch.Relabel(b.Column(i), f.Type.Arrow()))
		}
		for _, value := range c.FixedValues {
			columns = append(columns, batch.Repeat(value, 0, n))
		}
		return batch.New(all, columns, n), nil
	})
	return rows, nil
}

func (c *InsertColumns) rename(given schema.Schema) (schema.Schema, error) {
	if c.ByName {
		return given, nil
	}
	if len(given) < len(c.Targets) || len(given) > len(c.Targets) && !c.AllowExtra {
		return nil, deltaerr.InsertArity.Errorf("%d values are given for the %d columns (%s); list the columns, or %s",
			len(given), len(c.Targets), strings.Join(c.Targets.Names(), ", "), cmp.Or(c.HowByName, "use BY NAME"))
	}
	if c.Unnamed {
		// Names such as col1 must not be taken for columns in the wrong place.
		given = slices.Clone(given)
		for i, f := range c.Targets {
			given[i].Name = f.Name
		}
	}
	return c.byPosition(given, c.Targets, schema.Struct)
}

// byPosition gives fields, at every depth, the names of the targets in the same places.
func (c *InsertColumns) byPosition(fields, targets schema.Schema, parent schema.Kind) (schema.Schema, error) {
	if parent == schema.Struct {
		if err := bind.CheckPositions(fields, targets, cmp.Or(c.HowByName, "write BY NAME")); err != nil {
			return nil, err
		}
	}
	renamed := slices.Clone(fields)
	for i, target := range targets[:min(len(targets), len(fields))] {
		f := &renamed[i]
		f.Name = target.Name
		if f.Type.Kind != target.Type.Kind || !f.Type.Kind.IsNested() {
			continue
		}
		if len(f.Type.Fields) < len(target.Type.Fields) {
			return nil, deltaerr.InsertArity.Errorf("%s is %s, but the value has only %d fields", schema.Quote(f.Name), target.Type, len(f.Type.Fields))
		}
		inner, err := c.byPosition(f.Type.Fields, target.Type.Fields, f.Type.Kind)
		if err != nil {
			return nil, err
		}
		f.Type.Fields = inner
	}
	return renamed, nil
}
