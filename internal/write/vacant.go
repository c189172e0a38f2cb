package write

import (
	"context"
	"strings"

	"github.com/google/uuid"

	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/storage"
	"github.com/deltastore/deltastore/txlog"
)

// checkVacant refuses to start a table in a folder that holds other files, as
// VACUUM would delete them. It allows what a racing or failed creator leaves.
func checkVacant(ctx context.Context, log *txlog.Log) error {
	var foreign string
	for info, err := range log.Store().List(ctx, storage.ListOptions{NamesOnly: true}) {
		switch name := info.Key; {
		case err != nil:
			return err
		case name == txlog.Dir:
			return nil
		case strings.HasPrefix(name, "_"), strings.HasPrefix(name, "."), info.IsDir && strings.Contains(name, "="), isDataFile(name):
		default:
			foreign = name
		}
	}
	if foreign == "" {
		return nil
	}
	return deltaerr.LocationNotEmpty.Errorf("%s is no Delta table but holds %q, which vacuum would delete if it became one; choose an empty folder, or use CONVERT TO DELTA on a folder of Parquet files", log.Store().Location(), foreign)
}

// isDataFile recognises the names that [sink.open] makes.
func isDataFile(name string) bool {
	numbered, ok := strings.CutPrefix(name, "part-")
	_, rest, _ := strings.Cut(numbered, "-")
	id, _, _ := strings.Cut(rest, "-c000.")
	return ok && uuid.Validate(id) == nil
}
