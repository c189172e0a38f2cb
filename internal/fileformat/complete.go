package fileformat

import (
	"context"
	"slices"
	"strings"

	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/internal/fileformat/raw"
	"github.com/deltastore/deltastore/internal/fileformat/sniff"
	"github.com/deltastore/deltastore/internal/parallel"
	"github.com/deltastore/deltastore/schema"
)

// The rows of several files come as one stream, which does not show that a file
// had none, or that its NULLs stand for a column it lacks. A load that removes
// or replaces a table's rows asks here.

// EmptyFile returns the name of the first file that has no rows, or "".
func (src *Source) EmptyFile(ctx context.Context) (string, error) {
	hasRows := make([]bool, len(src.files))
	err := parallel.Each(ctx, openParallelism, len(src.files), func(ctx context.Context, i int) (err error) {
		hasRows[i], err = src.files[i].hasRows(ctx)
		return err
	})
	if i := slices.Index(hasRows, false); err == nil && i >= 0 {
		return src.inputs[i].name, nil
	}
	return "", err
}

// CheckHeaders fails if nothing shows that the first row of a CSV file is its header.
// A load that matches columns by position would lose that row without a sign.
func (src *Source) CheckHeaders() error {
	for _, f := range src.texts {
		if f.layout.HeaderMayBeData {
			advice := deltaerr.Advice{
				deltaerr.Do("select the columns by those names if it is the header"),
				deltaerr.NoHeader.Use("if it is data"),
			}
			return src.settings.reword(deltaerr.AmbiguousInput.Advise(advice, "%s: the first row, %q, names no column of the table, and may be data",
				f.name, raw.Excerpt(strings.Join(f.layout.Header, string(f.layout.Dialect.Delimiter)))))
		}
	}
	return nil
}

// CheckNoneLacks fails if a file with rows lacks one of a table's columns, or a
// field of its structs, that another file has.
func (src *Source) CheckNoneLacks(ctx context.Context, table schema.Schema) error {
	if len(src.settings.AlsoSurveyed) > 0 {
		return nil // The rows are for a new table, which has no value to lose.
	}
	for i, f := range src.files {
		in := src.inputs[i]
		own := f.columns()
		for name := range in.partitions {
			own = append(slices.Clip(own), schema.Column(name, schema.Of(schema.String)))
		}
		lacked := firstLacked(own, src.schema, table, nil)
		if lacked == nil || len(src.files) == 1 {
			continue
		}
		hasRows, err := f.hasRows(ctx)
		if err != nil {
			return err
		}
		if hasRows {
			return deltaerr.MergeUnresolved.Errorf("%s lacks column %s, which another file has, so its rows would set that to NULL; add the column, or merge the files one at a time", in.name, lacked)
		}
	}
	return nil
}

// firstLacked returns a field that is in all and in table but not in own, or nil.
// A struct of which own has no field at all is only ever NULL or empty there.
func firstLacked(own, all, table schema.Schema, parent schema.Path) schema.Path {
	inOwn, inTable := foldedPositions(own), foldedPositions(table)
	for _, f := range all {
		t, ok := inTable[raw.Fold(f.Name)]
		if !ok {
			continue
		}
		o, ok := inOwn[raw.Fold(f.Name)]
		if !ok {
			return parent.Child(f.Name)
		}
		if ownType := own[o].Type; ownType.Kind == schema.Struct && len(ownType.Fields) > 0 {
			if lacked := firstLacked(ownType.Fields, f.Type.Fields, table[t].Type.Fields, parent.Child(f.Name)); lacked != nil {
				return lacked
			}
		}
	}
	return nil
}

func (f *textFile) hasRows(context.Context) (bool, error) { return f.hasRecords, nil }

func (f *textFile) columns() schema.Schema { return f.surveyed.metFields() }

// metFields returns the fields that the survey met below c and did not leave
// out. Only structs, and those that are declared, have a type.
func (c *column) metFields() (fields schema.Schema) {
	for _, f := range c.fields {
		t := f.Type
		if t.Kind == schema.Struct || f.HoldsObjects() {
			t = schema.StructOf(f.metFields()...)
		}
		if !f.leftOut {
			fields = append(fields, schema.Column(f.name, t))
		}
	}
	return fields
}

func (f *typedFile) columns() schema.Schema { return f.schema }

func (f *typedFile) hasRows(ctx context.Context) (bool, error) {
	switch f.format {
	case sniff.Parquet:
		return f.parquetRows > 0, nil
	case sniff.BinaryFile:
		return f.size > 0, nil
	case sniff.Text:
		return f.hasText(ctx)
	}
	for b, err := range f.arrowBatches(ctx, nil) {
		if err != nil || b.NumRows() > 0 {
			return err == nil, err
		}
	}
	return false, nil
}
