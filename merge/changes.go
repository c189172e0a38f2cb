package merge

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/apache/arrow-go/v18/arrow"

	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/internal/batch"
	"github.com/deltastore/deltastore/internal/env"
	"github.com/deltastore/deltastore/internal/exec"
	"github.com/deltastore/deltastore/internal/expr"
	"github.com/deltastore/deltastore/internal/lists"
	"github.com/deltastore/deltastore/memory"
	"github.com/deltastore/deltastore/schema"
)

// A ChangeKind says what a row of a [ChangeBatch] stands for.
type ChangeKind uint8

const (
	// Insert is a new row.
	Insert ChangeKind = iota + 1
	// Update is the new state of a row. It follows a Before if the key may have
	// changed, and always if there is no key.
	Update
	// Delete has the key of a row that is gone, or all of the row if there is no key.
	// Its other values are ignored.
	Delete
	// Before is like Delete for the old state of the Update in the next row.
	Before
)

// A Cell is a place in a [ChangeBatch], counted from 0.
type Cell struct{ Row, Column int }

// A ChangeBatch is some consecutive changes to the rows of a database's table.
type ChangeBatch struct {
	// Schema has the columns of Rows. By default it follows from their Arrow types.
	Schema schema.Schema
	// Rows are retained, and must not be written to again. They may hold NULL in any column.
	Rows arrow.RecordBatch
	// Kinds has an element for each row.
	Kinds []ChangeKind
	// Unchanged are the values that Updates leave out, because they stay as they were.
	Unchanged []Cell
}

// ChangesOptions configure [NewChanges].
type ChangesOptions struct {
	// Key names the columns in which no two rows are ever alike, not even between two
	// changes of one transaction. Without one, all columns tell a row, and rows may repeat.
	Key []string
	// CleanNames gives the columns, and Key, the names that [schema.CleanName] makes of theirs.
	CleanNames bool
	// Memory and TempDir are as in [Options].
	Memory  *memory.Budget
	TempDir string
}

// Changes gathers what has happened to a database's table, in order, for [Table.Apply]. Rows
// that do not fit the memory budget go to temporary files. It must be closed, and is not
// safe for concurrent use.
type Changes struct {
	env         *env.Env
	key         []string
	cleansNames bool
	// columns are those of all batches, with their latest types, and latest those of the last.
	columns, latest schema.Schema
	// spools hold the rows, which are numbered from 0. Each change of columns starts another.
	spools []*exec.Spool
	rows   int64
	// removes are the rows that end a row's state, and adds those that start one. An
	// Update is both, unless a Before does its removing.
	removes, adds roaring64.Bitmap
	// unchanged has, by place in columns, the rows whose values are left out. It has no
	// column that tells a row, since Add takes those from the Before.
	unchanged map[int]*roaring64.Bitmap
	truncates bool
}

// NewChanges returns a list of changes that is still empty.
func NewChanges(opts ChangesOptions) *Changes {
	e := env.New()
	e.Memory = cmp.Or(opts.Memory, e.Memory)
	e.TempDir = opts.TempDir
	c := &Changes{env: e, key: slices.Clone(opts.Key), cleansNames: opts.CleanNames, unchanged: map[int]*roaring64.Bitmap{}}
	if c.cleansNames {
		c.key = lists.Map(c.key, schema.CleanName)
	}
	return c
}

// Key returns [ChangesOptions.Key].
func (c *Changes) Key() []string { return slices.Clone(c.key) }

// Len returns the number of rows added since the last Truncate.
func (c *Changes) Len() int64 { return c.rows }

// Truncate records that all rows were removed, which makes the changes so far void.
func (c *Changes) Truncate() {
	c.Close()
	c.spools = nil
	c.rows = 0
	c.removes.Clear()
	c.adds.Clear()
	clear(c.unchanged)
	c.truncates = true
}

// Close frees the memory and the files. Calling it again does nothing.
func (c *Changes) Close() {
	for _, spool := range c.spools {
		spool.Close()
	}
}

// Add appends changes, best some thousands at a time. Their columns may differ from
// those before: a row is NULL in the columns that its batch lacks, and is converted
// exactly to the latest types. After an error the changes can only be closed.
func (c *Changes) Add(b ChangeBatch) (err error) {
	defer batch.Recover(&err)
	columns, rows, err := c.imported(b)
	if err != nil {
		return err
	}
	b.Schema = columns
	if err := cmp.Or(c.checkKinds(b), c.checkCells(b)); err != nil {
		return err
	}
	spool := c.spoolFor(columns)
	rows = c.noteUnchanged(b, rows)
	c.noteKinds(b.Kinds)
	return spool.Fill(batch.Of(rows...))
}

// imported returns the columns and rows of b as the engine takes them.
func (c *Changes) imported(b ChangeBatch) (columns schema.Schema, rows []arrow.RecordBatch, err error) {
	if b.Rows == nil {
		return nil, nil, deltaerr.InvalidArgument.Errorf("a batch of changes has no Rows")
	}
	columns = b.Schema
	if columns == nil {
		columns, err = schema.FromArrow(b.Rows.Schema())
		if err != nil {
			return nil, nil, err
		}
	}
	b.Rows.Retain()
	in := Rows{Schema: columns.AsNullable(), Batches: batch.Of(b.Rows)}.imported(context.Background())
	if c.cleansNames {
		columns, err = columns.CleanNames()
		if err != nil {
			return nil, nil, err
		}
		labels := columns.AsNullable().Arrow()
		in = batch.Map(in, func(b arrow.RecordBatch) (arrow.RecordBatch, error) {
			return batch.Relabelled(labels, b.Columns(), int(b.NumRows())), nil
		})
	}
	rows, err = batch.Collect(in)
	return columns, rows, err
}

func (b ChangeBatch) followsBefore(row int) bool { return row > 0 && b.Kinds[row-1] == Before }

func (c *Changes) checkKinds(b ChangeBatch) error {
	if int64(len(b.Kinds)) != b.Rows.NumRows() {
		return deltaerr.InvalidArgument.Errorf("a batch of changes has %d rows, but %d Kinds", b.Rows.NumRows(), len(b.Kinds))
	}
	for i, kind := range b.Kinds {
		switch {
		case kind < Insert || kind > Before:
			return deltaerr.InvalidArgument.Errorf("row %d of a batch of changes has the unknown kind %d", i, kind)
		case kind == Before && (i+1 == len(b.Kinds) || b.Kinds[i+1] != Update):
			return deltaerr.InvalidArgument.Errorf("row %d of a batch of changes is a Before, but no Update follows it", i)
		case kind == Update && len(c.key) == 0 && !b.followsBefore(i):
			return deltaerr.InvalidArgument.Errorf("row %d of a batch of changes is an Update with neither a key nor a Before to tell its row", i)
		}
	}
	return nil
}

func (c *Changes) checkCells(b ChangeBatch) error {
	for _, name := range c.key {
		if b.Schema.Index(name) < 0 {
			return deltaerr.InvalidArgument.Errorf("a batch of changes lacks %s, which is a column of the key", schema.Quote(name))
		}
	}
	identifies := c.identifying(b.Schema)
	for _, cell := range b.Unchanged {
		switch {
		case cell.Row < 0 || cell.Row >= len(b.Kinds) || cell.Column < 0 || cell.Column >= len(b.Schema):
			return deltaerr.InvalidArgument.Errorf("a batch of changes has no row %d and column %d to leave unchanged", cell.Row, cell.Column)
		case b.Kinds[cell.Row] != Update:
			return deltaerr.InvalidArgument.Errorf("row %d of a batch of changes leaves out %s, but is no Update", cell.Row, schema.Quote(b.Schema[cell.Column].Name))
		case identifies[cell.Column] && !b.followsBefore(cell.Row):
			return deltaerr.InvalidArgument.Errorf("row %d of a batch of changes leaves out its key %s, and has no Before", cell.Row, schema.Quote(b.Schema[cell.Column].Name))
		}
	}
	return nil
}

// identifying reports, for each column of s, whether it is among those that tell a row.
func (c *Changes) identifying(s schema.Schema) []bool {
	identifies := slices.Repeat([]bool{len(c.key) == 0}, len(s))
	for _, name := range c.key {
		identifies[s.Index(name)] = true
	}
	return identifies
}

// spoolFor makes s the latest columns, and returns the spool for rows that have them.
func (c *Changes) spoolFor(s schema.Schema) *exec.Spool {
	c.latest = slices.Clone(s)
	if n := len(c.spools); n > 0 && c.spools[n-1].Schema().Equal(s) {
		return c.spools[n-1]
	}
	for _, f := range s {
		if i := c.columns.Index(f.Name); i >= 0 {
			c.columns[i] = f
		} else {
			c.columns = append(c.columns, f)
		}
	}
	spool := exec.NewSpool(c.env, s.AsNullable())
	c.spools = append(c.spools, spool)
	return spool
}

// noteUnchanged returns the rows of b with the values that a Before must have too, and
// records the other values that are left out.
func (c *Changes) noteUnchanged(b ChangeBatch, rows []arrow.RecordBatch) []arrow.RecordBatch {
	if len(b.Unchanged) == 0 {
		return rows
	}
	identifies := c.identifying(b.Schema)
	places := lists.Map(b.Schema.Names(), c.columns.Indexer())
	taken := map[int][]int32{}
	for _, cell := range b.Unchanged {
		if !identifies[cell.Column] {
			addTo(c.unchanged, places[cell.Column], c.rows+int64(cell.Row))
			continue
		}
		if taken[cell.Column] == nil {
			taken[cell.Column] = lists.Map(lists.Ascending(len(b.Kinds)), func(i int) int32 { return int32(i) })
		}
		taken[cell.Column][cell.Row] = int32(cell.Row - 1)
	}
	if len(taken) == 0 {
		return rows
	}
	whole := batch.ConcatRows(rows)
	columns := slices.Clone(whole.Columns())
	for i, positions := range taken {
		columns[i] = batch.Take(columns[i], positions)
	}
	return []arrow.RecordBatch{batch.WithColumns(whole, columns, len(b.Kinds))}
}

// addTo adds a row's number to one of several sets.
func addTo(sets map[int]*roaring64.Bitmap, set int, row int64) {
	if sets[set] == nil {
		sets[set] = roaring64.New()
	}
	sets[set].Add(uint64(row))
}

func (c *Changes) noteKinds(kinds []ChangeKind) {
	var previous ChangeKind
	for _, kind := range kinds {
		if kind == Insert || kind == Update {
			c.adds.Add(uint64(c.rows))
		}
		if kind != Insert && previous != Before {
			c.removes.Add(uint64(c.rows))
		}
		previous = kind
		c.rows++
	}
}

// unified returns one spool of all the rows, which has all the columns.
func (c *Changes) unified(ctx context.Context, e *env.Env) (*exec.Spool, error) {
	columns := c.columns.AsNullable()
	if len(c.spools) == 1 && c.spools[0].Schema().Equal(columns) {
		return c.spools[0], nil
	}
	all := exec.NewSpool(c.env, columns)
	for _, spool := range c.spools {
		widen := func(b arrow.RecordBatch) (arrow.RecordBatch, error) {
			arrays, err := lists.TryMap(columns, func(f schema.Field) (arrow.Array, error) { return columnAs(e, b, spool.Schema(), f) })
			if err != nil {
				return nil, err
			}
			return batch.New(columns, arrays, int(b.NumRows())), ctx.Err()
		}
		if err := all.Fill(batch.Map(spool.Batches(), widen)); err != nil {
			all.Close()
			return nil, err
		}
	}
	c.Close()
	c.spools = []*exec.Spool{all}
	return all, nil
}

// columnAs returns the column of rows that has the name of f, converted exactly to its
// type. It is NULL if the rows, whose schema is s, have none.
func columnAs(e *env.Env, rows arrow.RecordBatch, s schema.Schema, f schema.Field) (arrow.Array, error) {
	i := s.Index(f.Name)
	if i < 0 {
		return batch.Nulls(f.Type.Arrow(), int(rows.NumRows())), nil
	}
	converted, err := expr.Convert(rows.Column(i), s[i].Type, f.Type, expr.Exact, e.Zone)
	if err != nil {
		return nil, fmt.Errorf("column %s: %w", schema.Quote(f.Name), err)
	}
	return converted, nil
}
