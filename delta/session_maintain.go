package delta

import "github.com/deltastore/deltastore/internal/sql"

func (x *execution) restore(t *Table, n *sql.Restore) (StatementResult, error) {
	to, err := x.travel(n.Table)
	if err != nil {
		return StatementResult{}, err
	}
	r, err := t.Restore(x.ctx, to, RestoreOptions{CommitOptions: x.commit})
	return StatementResult{r.Frame(), r.Commit}, err
}
