package restore

import (
	"fmt"
	"strings"

	"github.com/deltastore/deltastore/txlog"
)

// An UndoneTxn is a transaction id whose commits a restore undoes. As in Spark, the table
// goes on recording it, so a write with that version or a lower one still does nothing.
type UndoneTxn struct {
	App string
	// Recorded is the application's version that the table goes on recording.
	Recorded int64
	// Kept is its last version whose commit is not undone, or -1 if there is none.
	Kept int64
}

// undoneTxns leaves out the ids of side state and of vacuum, which are not the user's.
func undoneTxns(current, old *txlog.Snapshot) (undone []UndoneTxn) {
	for _, app := range current.TxnApps() {
		if app == txlog.VacuumApp || strings.HasPrefix(app, txlog.StateAppPrefix) {
			continue
		}
		recorded, _ := current.TxnVersion(app)
		kept, ok := old.TxnVersion(app)
		if !ok {
			kept = -1
		}
		if recorded != kept {
			undone = append(undone, UndoneTxn{App: app, Recorded: recorded, Kept: kept})
		}
	}
	return undone
}

// idsOf spells each as APP:VERSION, with the version that stays recorded.
func idsOf(undone []UndoneTxn) []string {
	ids := make([]string, len(undone))
	for i, txn := range undone {
		ids[i] = fmt.Sprintf("%s:%d", txn.App, txn.Recorded)
	}
	return ids
}
