package delta

import (
	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/internal/table"
	"github.com/deltastore/deltastore/merge"
)

// withBadRows returns the table for a load whose bad rows go to another, which may be nil.
func (t *Table) withBadRows(bad *Table) *table.Table {
	if bad == nil {
		return t.table.WithBadRows(table.BadRows{})
	}
	return t.table.WithBadRows(table.BadRows{Table: bad.table})
}

func badRowsTable(option merge.BadRowsTable) (*Table, error) {
	bad, ok := option.(*Table)
	if option != nil && !ok {
		return nil, deltaerr.InvalidArgument.Errorf("the table for bad rows is a %T, and not a *delta.Table", option)
	}
	return bad, nil
}
