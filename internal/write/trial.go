package write

import (
	"slices"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/deltastore/deltastore/internal/badrows"
	"github.com/deltastore/deltastore/internal/batch"
	"github.com/deltastore/deltastore/internal/env"
	"github.com/deltastore/deltastore/internal/expr"
	"github.com/deltastore/deltastore/schema"
	"github.com/deltastore/deltastore/txlog"
)

// A Trial tells whether a table would take some rows, and stores nothing.
type Trial struct {
	// filler is the trial's own, so that it uses up no identity values.
	filler *Filler
	rules  *Rules
	source schema.Schema
	// from has the source's position for each of the table's columns, or -1.
	from []int
	mode expr.CastMode
	// unknown are the columns whose values a row does not decide.
	unknown []int
}

// NewTrial returns the trial of rows that are to be added to a table.
func NewTrial(e *env.Env, layout *txlog.Layout, source schema.Schema, mode expr.CastMode) (*Trial, error) {
	filler, err := NewFiller(e, layout)
	if err != nil {
		return nil, err
	}
	rules, err := NewRules(At(e, filler.now), layout)
	return &Trial{filler: filler, rules: rules, source: source, from: filler.positionsIn(source), mode: mode}, err
}

// Trial returns [Trial.Try] for the rows of a save. It looks at the table at its first call,
// when the save has found that the columns fit.
func (o SaveOptions) Trial(e *env.Env, log *txlog.Log, source schema.Schema) func(arrow.RecordBatch) error {
	prepare := sync.OnceValues(func() (*Trial, error) {
		target, err := o.Target(e, log, log.Cached(), source)
		if err != nil {
			return nil, err
		}
		return NewTrial(e, target.Layout, source, o.fitOptions().CastMode())
	})
	return func(b arrow.RecordBatch) error {
		trial, err := prepare()
		if err != nil {
			return badrows.OfNoRecord(err)
		}
		return trial.Try(b)
	}
}

// AsUpdates returns the trial of rows that may update others, which keep the values that
// the source lacks, and those of the columns named as kept. Only the rules that read
// none of those can be judged.
func (t *Trial) AsUpdates(kept ...string) *Trial {
	updates := *t
	table := t.filler.schema
	isUnknown := func(i int) bool { return slices.Contains(updates.unknown, i) }
	for i, f := range table {
		isGiven := t.from[i] >= 0 && !slices.Contains(kept, f.Name) && hasAllFields(t.source[t.from[i]].Type, f.Type)
		if !isGiven && t.filler.generated[i] == nil {
			updates.unknown = append(updates.unknown, i)
		}
	}
	for i, generation := range t.filler.generated {
		if generation != nil && slices.ContainsFunc(expr.Columns(generation), isUnknown) {
			updates.unknown = append(updates.unknown, i)
		}
	}
	rules := *t.rules
	rules.inspected = slices.DeleteFunc(slices.Clone(rules.inspected), isUnknown)
	rules.limited = slices.DeleteFunc(slices.Clone(rules.limited), isUnknown)
	rules.checks = slices.DeleteFunc(slices.Clone(rules.checks), func(c Check) bool {
		return slices.ContainsFunc(expr.Columns(c.Condition), isUnknown)
	})
	updates.rules = &rules
	return &updates
}

// hasAllFields reports whether a value of one type replaces all of a struct of another.
func hasAllFields(given, stored schema.Type) bool {
	if given.Kind != schema.Struct {
		return true
	}
	for _, f := range stored.Fields {
		i := given.Fields.Index(f.Name)
		if i < 0 || !hasAllFields(given.Fields[i].Type, f.Type) {
			return false
		}
	}
	return true
}

// Try fails if one of the rows does not convert, or breaks a rule.
func (t *Trial) Try(b arrow.RecordBatch) error {
	rows := int(b.NumRows())
	columns, err := t.filler.convert(b, t.source, t.from, t.mode)
	if err != nil {
		return err
	}
	for _, i := range t.unknown {
		if columns[i] == nil {
			columns[i] = batch.Nulls(t.filler.arrow.Field(i).Type, rows)
		}
	}
	filled, err := t.filler.Fill(columns, rows)
	if err != nil {
		return err
	}
	return t.rules.Enforce(filled.Columns(), rows)
}

// TryValues is like Try, but heeds only the named columns, and no rule.
func (t *Trial) TryValues(b arrow.RecordBatch, names []string) error {
	from := slices.Repeat([]int{-1}, len(t.from))
	for _, name := range names {
		if i := t.filler.schema.Index(name); i >= 0 {
			from[i] = t.from[i]
		}
	}
	_, err := t.filler.convert(b, t.source, from, t.mode)
	return err
}
