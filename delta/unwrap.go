package delta

import (
	"github.com/deltastore/deltastore/internal/fileformat"
	"github.com/deltastore/deltastore/internal/frame"
	"github.com/deltastore/deltastore/internal/table"
	"github.com/deltastore/deltastore/internal/unwrap"
)

func init() {
	unwrap.FileOptions = func(o any) (fileformat.Options, error) { return o.(FileOptions).internal() }
	unwrap.Frame = func(f any) *frame.Frame { return f.(*Frame).internal() }
	unwrap.Table = func(t any) *table.Table { return t.(*Table).table }
	unwrap.Warehouse = func(w any) *table.Warehouse { return w.(*Warehouse).warehouse }
	unwrap.PublicFrame = func(f *frame.Frame) any { return &Frame{f} }
}
