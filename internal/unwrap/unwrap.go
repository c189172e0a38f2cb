// Package unwrap lets the packages above delta reach what its types hold, which no
// exported signature may name. Package delta sets these functions as it is loaded.
package unwrap

import (
	"github.com/deltastore/deltastore/internal/fileformat"
	"github.com/deltastore/deltastore/internal/frame"
	"github.com/deltastore/deltastore/internal/table"
)

var (
	// FileOptions takes a delta.FileOptions.
	FileOptions func(any) (fileformat.Options, error)
	// Frame takes a *delta.Frame.
	Frame func(any) *frame.Frame
	// Table takes a *delta.Table.
	Table func(any) *table.Table
	// Warehouse takes a *delta.Warehouse.
	Warehouse func(any) *table.Warehouse
	// PublicFrame is the reverse of Frame.
	PublicFrame func(*frame.Frame) any
)
