package write

import (
	"bytes"
	"context"
	"errors"
	"iter"
	"math"
	"slices"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/internal/badrows"
	"github.com/deltastore/deltastore/internal/batch"
	"github.com/deltastore/deltastore/internal/commit"
	"github.com/deltastore/deltastore/internal/env"
	"github.com/deltastore/deltastore/internal/exec"
	"github.com/deltastore/deltastore/internal/expr"
	"github.com/deltastore/deltastore/internal/scan"
	"github.com/deltastore/deltastore/internal/sidestate"
	"github.com/deltastore/deltastore/schema"
	"github.com/deltastore/deltastore/txlog"
)

// Two tables cannot share a commit. So a load's bad records commit first, and only those
// that their table lacks: if the load then dies, the next finds them there. The four
// columns do not tell a file from a later one of its name, so each record has a key that
// does, in a side state. That also makes two writers of one table of bad rows conflict.

const badRowsState = "bad-rows"

func badRowKeys() sidestate.Shape {
	return sidestate.Shape{Schema: schema.Schema{schema.Column("key", schema.Of(schema.Binary))}, Keys: 1}
}

// CheckBadRowsTable refuses a table that cannot take bad rows. snap is nil if there is none yet.
func CheckBadRowsTable(snap *txlog.Snapshot) error {
	if snap == nil {
		return nil
	}
	own, wanted := snap.Schema(), badrows.Columns()
	isLacked := func(f schema.Field) bool {
		i := own.Index(f.Name)
		return i < 0 || !own[i].Type.Equal(f.Type) || own[i].Type.ContainsLength()
	}
	if len(own) != len(wanted) || slices.ContainsFunc(wanted, isLacked) {
		return deltaerr.MetadataMismatch.Advise(deltaerr.Advice{deltaerr.BadRows.Use("with a table that does not exist yet")},
			"the table at %s cannot take bad rows: it has the columns (%s), and not (%s)", snap.Log().Store().Location(), own, wanted)
	}
	return nil
}

// SaveBadRows appends the records that a table lacks, and creates it if need be. Of the
// options it takes those that say how the table is known.
func SaveBadRows(ctx context.Context, e *env.Env, log *txlog.Log, records *badrows.Finished, opts SaveOptions) error {
	if records.Count() == 0 {
		return nil
	}
	opts = SaveOptions{Mode: Append, ByName: opts.ByName, Managed: opts.Managed}
	_, err := commit.Run(ctx, log, commit.Options{}, &badRowsSaver{env: e, log: log, records: records, options: opts})
	return err
}

type badRowsSaver struct {
	env     *env.Env
	log     *txlog.Log
	records *badrows.Finished
	options SaveOptions
}

// Attempt implements [commit.Operation].
func (s *badRowsSaver) Attempt(ctx context.Context, snap *txlog.Snapshot) (*commit.Change, error) {
	if err := CheckBadRowsTable(snap); err != nil {
		return nil, err
	}
	stored := &storedRecords{env: s.env, snap: snap}
	state, err := stored.open(ctx, s.records)
	if err != nil {
		return nil, err
	}
	defer stored.close()

	rows := exec.NewSpool(s.env, badrows.Columns())
	defer rows.Close()
	keys := exec.NewSpool(s.env, badRowKeys().Schema)
	defer keys.Close()
	for b, err := range batch.Map(s.records.Batches(), func(b arrow.RecordBatch) (arrow.RecordBatch, error) { return stored.lacked(ctx, b) }) {
		if err == nil && b.NumRows() > 0 {
			err = errors.Join(rows.Add(recordColumns(b)), keys.Add(batch.Project(b, []int{badrows.KeyColumn})))
		}
		if err != nil {
			return nil, err
		}
	}
	if rows.Rows() == 0 {
		return nil, nil
	}

	appender := &saver{ctx: ctx, env: s.env, log: s.log, options: s.options, source: batch.Stream{Schema: rows.Schema(), Batches: rows.Batches()}}
	change, err := appender.Attempt(ctx, snap)
	if err != nil {
		return change, err
	}
	if snap == nil {
		state = sidestate.Empty(s.log, nil, change.Metadata.ID, badRowsState)
	}
	update, err := state.Put(ctx, s.env, keys, 1, time.UnixMilli(math.MaxInt64))
	if err != nil {
		return change, err
	}
	update.AddTo(change)
	change.ReadApps = append(change.ReadApps, sidestate.App(badRowsState))
	return change, nil
}

func recordColumns(b arrow.RecordBatch) arrow.RecordBatch { return batch.Project(b, []int{0, 1, 2, 3}) }

// storedRecords says which records a version of the table has, when asked in the order of
// their keys. It has one if it has both the key and a like row, so that a record which the
// user has deleted comes back when its file is loaded again.
type storedRecords struct {
	env  *env.Env
	snap *txlog.Snapshot
	// keysAreLost leaves only the rows to go by.
	keysAreLost bool
	// keys[at:] are the stored keys that are next, and nextKeys gives more.
	keys     *array.Binary
	at       int
	nextKeys func() (arrow.RecordBatch, error, bool)
	stopKeys func()
	// rowHashes are those of the table's rows, in order. They are read at the first key that is found.
	rowHashes []uint64
}

// open returns nil if there is no table.
func (s *storedRecords) open(ctx context.Context, asked *badrows.Finished) (*sidestate.State, error) {
	if s.snap == nil {
		return nil, nil
	}
	state, err := sidestate.Open(ctx, s.snap, badRowsState)
	if errors.Is(err, deltaerr.SideStateLost) {
		s.keysAreLost = true
		return sidestate.Empty(s.snap.Log(), s.snap, s.snap.Metadata().ID, badRowsState), nil
	}
	if err != nil || state.IsEmpty() {
		return state, err
	}
	shape := badRowKeys()
	key := expr.Column(shape.Schema, 0)
	first, errFirst := expr.Lit(asked.First)
	last, errLast := expr.Lit(asked.Last)
	if err := errors.Join(errFirst, errLast); err != nil {
		return nil, err
	}
	within, err := Scope(s.env, shape.Schema).BindCondition(expr.And(expr.Call(">=", key, first), expr.Call("<=", key, last)))
	if err != nil {
		return nil, err
	}
	s.nextKeys, s.stopKeys = iter.Pull2(state.Read(ctx, s.env, shape, within))
	return state, nil
}

func (s *storedRecords) close() {
	if s.stopKeys != nil {
		s.stopKeys()
	}
}

// lacked returns those of some records that the table does not have.
func (s *storedRecords) lacked(ctx context.Context, b arrow.RecordBatch) (arrow.RecordBatch, error) {
	keys := b.Column(badrows.KeyColumn).(*array.Binary)
	var lacked []int32
	for i, hash := range hashPlaces(b) {
		found, err := s.hasKey(keys.Value(i))
		if found {
			found, err = s.hasRow(ctx, hash)
		}
		if err != nil {
			return nil, err
		}
		if !found {
			lacked = append(lacked, int32(i))
		}
	}
	return batch.TakeRows(b, lacked), nil
}

// hashPlaces hashes the file, line and text of records.
func hashPlaces(b arrow.RecordBatch) []uint64 { return exec.Hash(b.Columns()[:3], nil) }

func (s *storedRecords) hasKey(key []byte) (bool, error) {
	for s.nextKeys != nil {
		if s.keys == nil || s.at == s.keys.Len() {
			b, err, ok := s.nextKeys()
			if err != nil || !ok {
				return false, err
			}
			s.keys = b.Column(0).(*array.Binary)
			s.at = 0
			continue
		}
		if order := bytes.Compare(s.keys.Value(s.at), key); order >= 0 {
			return order == 0, nil
		}
		s.at++
	}
	return s.keysAreLost, nil
}

func (s *storedRecords) hasRow(ctx context.Context, hash uint64) (bool, error) {
	if s.rowHashes == nil {
		s.rowHashes = []uint64{}
		table := s.snap.Schema()
		places := table.Select([]int{table.Index("file"), table.Index("line"), table.Index("text")})
		plan, err := scan.NewPlan(ctx, s.env, s.snap, scan.Options{Schema: places})
		if err != nil {
			return false, err
		}
		for b, err := range plan.Batches(ctx) {
			if err != nil {
				return false, err
			}
			s.rowHashes = append(s.rowHashes, hashPlaces(b)...)
		}
		slices.Sort(s.rowHashes)
	}
	_, found := slices.BinarySearch(s.rowHashes, hash)
	return found, nil
}
