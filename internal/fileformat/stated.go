package fileformat

import (
	"slices"
	"strings"

	"github.com/deltastore/deltastore/internal/fileformat/sniff"
	"github.com/deltastore/deltastore/schema"
)

// Spark's options can take the place of inference: Columns states all of the columns, and
// the others make strings of them.

// nameColumns sets the names of the stated columns that are in the files, and not in
// the names of their folders.
func (s *settings) nameColumns(inputs []*input) {
	if s.Columns == nil {
		return
	}
	inFolder := make([]bool, len(s.Columns))
	position := s.Columns.Indexer()
	for _, in := range inputs {
		for folder := range strings.SplitSeq(in.folders, "/") {
			name, _, ok := strings.Cut(folder, "=")
			if i := position(s.given.ColumnName(unescapeFolder(name))); ok && i >= 0 {
				inFolder[i] = true
			}
		}
	}
	s.given.Names = nil
	for i, f := range s.Columns {
		if !inFolder[i] {
			s.given.Names = append(s.given.Names, f.Name)
		}
	}
}

// statedColumns returns the columns that nameColumns chose.
func (s *settings) statedColumns() schema.Schema {
	position := s.stated.Indexer()
	columns := make(schema.Schema, len(s.given.Names))
	for i, name := range s.given.Names {
		columns[i] = s.stated[position(name)]
	}
	return columns.Plain()
}

// chooseText settles which of the options that make strings apply to the files. Such
// strings are no guess, so they take no type from a table either.
func (s *settings) chooseText(files []*textFile) {
	hasJSON := slices.ContainsFunc(files, func(f *textFile) bool { return f.format == sniff.JSON })
	s.ColumnsAsText = s.ColumnsAsText || s.CSVAsText && !hasJSON
	s.ScalarsAsText = s.ScalarsAsText && hasJSON
	if s.isAllText() && !s.TextTakesTypes {
		s.types = s.stated
	}
}

func (s *settings) isAllText() bool { return s.ColumnsAsText || s.ScalarsAsText }

// makeText gives the type string to those columns of all the files that the options want so.
func (s *settings) makeText(all *column) {
	all.walk(func(c *column) {
		isScalar := !c.HoldsObjects() && !c.HoldsArrays()
		if c.Type.Kind == schema.Void && (s.ColumnsAsText && c.parent == all || s.ScalarsAsText && isScalar) {
			c.Type = schema.Of(schema.String)
			c.noted = true
		}
	})
}
