// Package merge changes rows in place: MERGE, upsert, UPDATE, DELETE and
// replaceWhere.
//
// Each works in two steps. First it finds its edits: the address of every row to
// change and the action to take there. That reads only the columns that the
// conditions name, in files that the source's keys do not rule out. Then it
// applies them in address order, a row group at a time. With deletion vectors it
// writes only the new rows. Without them it rewrites the files that have an
// edit, copying as bytes the row groups and columns that stay the same.
package merge

import (
	"context"
	"slices"

	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/internal/batch"
	"github.com/deltastore/deltastore/internal/env"
	"github.com/deltastore/deltastore/internal/expr"
	"github.com/deltastore/deltastore/internal/scan"
	"github.com/deltastore/deltastore/internal/sql"
	"github.com/deltastore/deltastore/internal/write"
	"github.com/deltastore/deltastore/schema"
	"github.com/deltastore/deltastore/txlog"
)

type (
	// A Clause is one WHEN of a MERGE.
	Clause = sql.MergeClause
	// An Assignment sets a column or field, whose path may start with the
	// table's alias. The value may be the name DEFAULT.
	Assignment = sql.Assignment
)

// A Spec is a MERGE. Its expressions are unbound.
type Spec struct {
	// An alias may be "" or, for a table without one, "database.table".
	TargetAlias, SourceAlias string
	// SourceQualifiers, if set, has an alias for each column of a joined source.
	SourceQualifiers []string
	On               *expr.Expr
	Clauses          []Clause
	// Evolve adds the source's fields that the clauses assign to the table.
	Evolve bool
	write.CommitOptions
}

func (s Spec) validate() error {
	if s.On == nil {
		return deltaerr.InvalidArgument.Errorf("a MERGE needs an ON condition")
	}
	if len(s.Clauses) == 0 {
		return deltaerr.MergeMissingWhen.Errorf("a MERGE needs at least one WHEN clause")
	}
	for i, c := range s.Clauses {
		if c.Condition == nil && slices.ContainsFunc(s.Clauses[i+1:], func(later Clause) bool { return later.When == c.When }) {
			class := [...]deltaerr.Class{deltaerr.UnreachableMatchedClause, deltaerr.UnreachableNotMatchedClause, deltaerr.UnreachableBySourceClause}[c.When]
			return class.Errorf("clause %d has no condition, so the later ones of its kind would never apply; put it last", i+1)
		}
	}
	return nil
}

// Run merges rows into a table. It reads them once, however often it must start
// again because of other writers.
func Run(ctx context.Context, e *env.Env, log *txlog.Log, in batch.Stream, spec Spec) (write.Result, error) {
	if err := spec.validate(); err != nil {
		return write.Result{}, err
	}
	src := newSource(e, in)
	defer src.close()
	return write.Run(ctx, e, log, spec.From(in, log), write.Existing(log, func(snap *txlog.Snapshot) (*write.Change, error) {
		target, err := evolve(e, snap, in.Schema, spec)
		if err != nil {
			return nil, err
		}
		p, err := bind(e, snap.Schema(), target, in.Schema, spec)
		if err != nil {
			return nil, err
		}
		if err := src.load(ctx); err != nil {
			return nil, err
		}
		m := newMatcher(p, src)
		return m.merge(ctx, log, snap, m.buildSide(nil))
	}))
}

// merge makes one attempt. snap is nil if it creates the table.
func (m *matcher) merge(ctx context.Context, log *txlog.Log, snap *txlog.Snapshot, build batch.Stream) (_ *write.Change, err error) {
	e := m.src.env
	a, err := newApplier(ctx, e, log, snap, m.program)
	if err != nil {
		return nil, err
	}
	defer a.abort()
	if err := m.prepare(ctx, build); err != nil {
		return nil, err
	}
	plan := scan.All(e, log, m.target.Layout, scan.Options{Files: m.target.Layout.FilesOf(nil)})
	if snap != nil {
		if plan, err = scan.NewPlan(ctx, e, snap, m.scanOptions()); err != nil {
			return nil, err
		}
	}
	a.files = plan.Files
	var changes batch.Seq
	changes, a.attachment = m.src.attach(ctx, m.edits(ctx, plan.Batches(ctx)), m.payload)
	if err := a.apply(ctx, changes); err != nil {
		return nil, err
	}
	change := m.target.Change("MERGE", m.parameters())
	if err := a.finish(ctx, change); err != nil {
		return change, err
	}
	change.Metrics = a.mergeMetrics(m.src)
	// Files in which nothing matched may go without changing the outcome. A
	// MERGE that only inserts does not learn which those are.
	read := m.matchedFiles
	if m.insertsOnly() {
		read = plan.Selected
	}
	change.ReadFiles = paths(plan.Files, read)
	if snap != nil {
		change.ConflictsWith = m.conflicts(snap)
	}
	return change, nil
}

func paths(files *txlog.Files, indices []int) []string {
	out := make([]string, len(indices))
	for i, index := range indices {
		out[i] = files.Path(index)
	}
	return out
}

// parameters describes a MERGE for the table's history, as Spark does.
func (p *program) parameters() map[string]any {
	type clause struct {
		Predicate  string `json:"predicate,omitempty"`
		ActionType string `json:"actionType"`
	}
	clauses := [...][]clause{{}, {}, {}}
	for _, c := range p.spec.Clauses {
		described := clause{ActionType: "update"}
		if c.Delete {
			described.ActionType = "delete"
		} else if c.When == sql.NotMatched {
			described.ActionType = "insert"
		}
		if c.Condition != nil {
			described.Predicate = c.Condition.String()
		}
		clauses[c.When] = append(clauses[c.When], described)
	}
	return map[string]any{
		"predicate":                    predicates(p.spec.On),
		"matchedPredicates":            clauses[sql.Matched],
		"notMatchedPredicates":         clauses[sql.NotMatched],
		"notMatchedBySourcePredicates": clauses[sql.NotMatchedBySource],
	}
}

func predicates(e *expr.Expr) []string {
	if e == nil {
		return []string{}
	}
	return []string{e.String()}
}

// qualifiers returns the alias of each column of the wide row.
func (s Spec) qualifiers(target, source schema.Schema) []string {
	ofSource := s.SourceQualifiers
	if ofSource == nil {
		ofSource = slices.Repeat([]string{s.SourceAlias}, len(source))
	}
	return append(slices.Repeat([]string{s.TargetAlias}, len(target)), ofSource...)
}
