package plan

import (
	"context"
	"slices"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/deltastore/deltastore/internal/batch"
	"github.com/deltastore/deltastore/internal/exec"
	"github.com/deltastore/deltastore/internal/expr"
	"github.com/deltastore/deltastore/internal/scan"
	"github.com/deltastore/deltastore/schema"
)

// Batches runs the plan.
func (p *Plan) Batches(ctx context.Context) batch.Seq { return (&runner{Plan: p, ctx: ctx}).all() }

// Lend is like Batches, but may yield them on loan; see [batch.Lend].
func (p *Plan) Lend(ctx context.Context) batch.Seq {
	return (&runner{Plan: p, ctx: ctx, lend: keepsNothing(p.root)}).all()
}

// keepsNothing reports whether every operator is done with a batch once it has
// passed it on.
func keepsNothing(n *node) bool {
	switch n.op.(type) {
	case *tableScan, *sourceScan, *project, *filter, *limit, *union:
		return !slices.ContainsFunc(n.inputs, func(in *node) bool { return !keepsNothing(in) })
	}
	return false
}

func (r *runner) all() batch.Seq {
	return exec.Produce(r.ctx, func(emit exec.Emit) error {
		return emit.All(batch.Map(r.rows(r.root, nil), relabel(r.schema)))
	})
}

// relabel returns the function that gives a batch the names of s.
func relabel(s schema.Schema) func(arrow.RecordBatch) (arrow.RecordBatch, error) {
	labels := s.Arrow()
	return func(b arrow.RecordBatch) (arrow.RecordBatch, error) {
		return array.NewRecordBatch(labels, b.Columns(), b.NumRows()), nil
	}
}

// A runner is one run of a plan.
type runner struct {
	*Plan
	ctx context.Context
	// measures, if not nil, has an entry for every node.
	measures map[*node]*measure
	// lend asks scans for their batches on loan.
	lend bool
}

// A measure is what one node did. Its time includes waiting for its inputs.
type measure struct {
	rows, bytes int64
	time        time.Duration
	// files is what a scan read, once hints had been applied.
	files *scan.Plan
}

func (r *runner) rows(n *node, hints []hint) batch.Seq {
	m := r.measures[n]
	if m == nil {
		return n.op.run(r, n, hints)
	}
	return func(yield func(arrow.RecordBatch, error) bool) {
		start := time.Now()
		for b, err := range n.op.run(r, n, hints) {
			if m.time += time.Since(start); err == nil {
				m.rows, m.bytes = m.rows+b.NumRows(), m.bytes+batch.Size(b)
			}
			if !yield(b, err) {
				return
			}
			start = time.Now()
		}
		m.time += time.Since(start)
	}
}

// transform yields change of each batch of in, computed on all cores.
func (r *runner) transform(in batch.Seq, change func(arrow.RecordBatch) (arrow.RecordBatch, error)) batch.Seq {
	return batch.Parallel(r.ctx, in, func(_ context.Context, b arrow.RecordBatch) batch.Seq { return batch.Map(batch.Of(b), change) })
}

// evaluator returns the function that computes exprs for a batch of schema in. An
// expression that holds an earlier one reuses its result.
func evaluator(in schema.Schema, exprs []*expr.Expr) (schema.Schema, func(*batch.Arena, arrow.RecordBatch) (arrow.RecordBatch, error)) {
	out := schema.Schema(each(exprs, func(e *expr.Expr) schema.Field { return schema.Column(e.Name, e.Type) }))
	all, reusing := slices.Concat(in, out), make([]*expr.Expr, len(exprs))
	// widened has the schema of the input and the results so far, where one is reused.
	widened := make([]*arrow.Schema, len(exprs))
	for i, e := range exprs {
		reusing[i] = replace(e, func(part *expr.Expr) *expr.Expr {
			if part.Op != expr.OpCall {
				return nil
			}
			earlier := indexOf(exprs[:i], part)
			if earlier < 0 || !expr.Deterministic(part) {
				return nil
			}
			widened[i] = all[:len(in)+i].Arrow()
			return expr.Column(all, len(in)+earlier)
		})
	}
	labels := out.Arrow()
	return out, func(m *batch.Arena, b arrow.RecordBatch) (_ arrow.RecordBatch, err error) {
		inputs, results := b.Columns(), make([]arrow.Array, len(exprs))
		for i, e := range reusing {
			if widened[i] != nil {
				b = array.NewRecordBatch(widened[i], slices.Concat(inputs, results[:i]), b.NumRows())
			}
			if results[i], err = expr.EvalIn(m, e, b); err != nil {
				return nil, err
			}
		}
		return array.NewRecordBatch(labels, results, b.NumRows()), nil
	}
}

// compute yields exprs for each row of in.
func (r *runner) compute(in batch.Stream, exprs []*expr.Expr) batch.Stream {
	s, evaluateIn := evaluator(in.Schema, exprs)
	evaluate := func(b arrow.RecordBatch) (arrow.RecordBatch, error) { return evaluateIn(nil, b) }
	if slices.ContainsFunc(exprs, func(e *expr.Expr) bool { return !isPath(e) }) {
		return batch.Stream{Schema: s, Batches: r.transform(in.Batches, evaluate)}
	}
	return batch.Stream{Schema: s, Batches: batch.Map(in.Batches, evaluate)}
}

func (r *runner) stream(n *node, hints []hint) batch.Stream {
	return batch.Stream{Schema: n.schema, Batches: r.rows(n, hints)}
}

// withKeys yields the rows of n, with more columns for the keys that are not
// already columns. It returns the position of each key.
func (r *runner) withKeys(n *node, keys []*expr.Expr, hints []hint) (batch.Stream, []int) {
	exprs := columnsOf(n.schema)
	positions := each(keys, func(key *expr.Expr) int { return intern(&exprs, key) })
	return r.compute(r.stream(n, hints), exprs), positions
}

func (op *tableScan) run(r *runner, n *node, hints []hint) batch.Seq {
	return exec.Produce(r.ctx, func(emit exec.Emit) error {
		files, err := op.hintedFiles(r, hints)
		if err != nil {
			return err
		}
		if m := r.measures[n]; m != nil {
			m.files = files
		}
		if !op.count {
			read := files.Batches
			if r.lend {
				read = files.Lend
			}
			return emit.All(batch.Map(read(r.ctx), op.extractor(files.Schema(), n.schema)))
		}
		count, err := files.Count(r.ctx)
		if err != nil {
			return err
		}
		column := batch.FromValues(arrow.PrimitiveTypes.Int64, []int64{count}, nil)
		return emit(batch.New(n.schema, slices.Repeat([]arrow.Array{column}, len(n.schema)), 1))
	})
}

// extractor returns the function that takes the scan's outputs from a batch as read.
func (op *tableScan) extractor(read, out schema.Schema) func(arrow.RecordBatch) (arrow.RecordBatch, error) {
	labels := out.Arrow()
	routes := each(op.outputs, func(output *expr.Expr) (route []int) {
		path, _ := expr.ColumnPath(output)
		for fields := read; len(route) < len(path); fields = fields[route[len(route)-1]].Type.Fields {
			route = append(route, fields.Index(path[len(route)]))
		}
		return route
	})
	return func(b arrow.RecordBatch) (arrow.RecordBatch, error) {
		return array.NewRecordBatch(labels, each(routes, func(route []int) arrow.Array {
			a := b.Column(route[0])
			for _, i := range route[1:] {
				a = a.(*array.Struct).Field(i)
			}
			return a
		}), b.NumRows()), nil
	}
}

func (op *sourceScan) run(r *runner, _ *node, _ []hint) batch.Seq {
	return exec.Produce(r.ctx, func(emit exec.Emit) error {
		read := op.source.Read
		if lender, ok := op.source.(batch.Lender); ok && r.lend {
			read = lender.Lend
		}
		return emit.All(read(r.ctx, append([]int{}, op.columns...)))
	})
}

func (op *project) run(r *runner, n *node, hints []hint) batch.Seq {
	return r.compute(r.stream(n.inputs[0], traceHints(hints, op.exprs)), op.exprs).Batches
}

func (op *filter) run(r *runner, n *node, hints []hint) batch.Seq {
	return r.transform(r.rows(n.inputs[0], hints), func(b arrow.RecordBatch) (arrow.RecordBatch, error) {
		rows, err := expr.Filter(op.condition, b)
		if err != nil || len(rows) == int(b.NumRows()) {
			return b, err
		}
		return batch.TakeRows(b, rows), nil
	})
}

func (op *limit) run(r *runner, n *node, _ []hint) batch.Seq {
	return exec.Limit(r.ctx, r.rows(n.inputs[0], nil), op.offset, op.count)
}

func (*union) run(r *runner, n *node, hints []hint) batch.Seq {
	return batch.Map(exec.Produce(r.ctx, func(emit exec.Emit) error {
		for _, in := range n.inputs {
			if err := emit.All(r.rows(in, hints)); err != nil {
				return err
			}
		}
		return nil
	}), relabel(n.schema))
}

func (op *sort) run(r *runner, n *node, _ []hint) batch.Seq {
	in, positions := r.withKeys(n.inputs[0], each(op.keys, func(key sortKey) *expr.Expr { return key.expr }), nil)
	keys := make([]exec.SortKey, len(op.keys))
	for i, key := range op.keys {
		keys[i] = exec.SortKey{Column: positions[i], Descending: key.descending, NullsLast: key.nullsLast}
	}
	in.Batches = batch.Coalesce(in.Batches)
	return selectColumns(exec.Top(r.ctx, r.env, in, keys, op.limit), ascending(len(n.schema)))
}

func (op *aggregate) run(r *runner, n *node, hints []hint) batch.Seq {
	var exprs []*expr.Expr
	spec := exec.AggregateSpec{Keys: each(op.keys, func(key *expr.Expr) int { return intern(&exprs, key) })}
	for _, c := range op.calls {
		a := exec.Aggregator{Function: c.function, Column: exec.AllRows, Distinct: c.distinct, Name: c.name}
		if c.arg != nil {
			a.Column = intern(&exprs, c.arg)
		}
		spec.Aggregators = append(spec.Aggregators, a)
	}
	borrower := *r
	borrower.lend = keepsNothing(n.inputs[0])
	in := batch.Stream{Batches: borrower.rows(n.inputs[0], traceHints(hints, op.keys))}
	in.Schema, spec.Compute = evaluator(n.inputs[0].schema, exprs)
	return exec.Aggregate(r.ctx, r.env, in, spec)
}

func (op *join) run(r *runner, n *node, hints []hint) batch.Seq {
	return exec.Produce(r.ctx, func(emit exec.Emit) error {
		buildSide, probeSide := 1, 0
		if op.buildLeft {
			buildSide, probeSide = 0, 1
		}
		build, buildKeys := r.withKeys(n.inputs[buildSide], op.sideKeys(buildSide), op.passHints(n, hints, buildSide))
		spool := exec.NewSpool(r.env, build.Schema)
		defer spool.Close()
		if err := spool.Fill(batch.Coalesce(build.Batches)); err != nil {
			return err
		}
		hints := op.passHints(n, hints, probeSide)
		if r.optimised && op.dropsUnmatched(probeSide) {
			if spool.Rows() == 0 {
				return nil
			}
			hints = append(hints, op.keyHints(spool, buildKeys, probeSide)...)
		}
		probe, probeKeys := r.withKeys(n.inputs[probeSide], op.sideKeys(probeSide), hints)
		spec := exec.JoinSpec{
			Kind: op.kind, Build: spool, Probe: probe, BuildLeft: op.buildLeft, BuildKeys: buildKeys, ProbeKeys: probeKeys,
			NullSafe: each(op.keys, func(key joinKey) bool { return key.nullSafe }),
		}
		var widths [2]int
		widths[buildSide], widths[probeSide] = len(build.Schema), len(probe.Schema)
		op.setColumns(&spec, n, widths)
		return emit.All(exec.Join(r.ctx, r.env, spec))
	})
}

// setColumns gives spec its output and residual, for sides that computed keys have
// made as wide as given.
func (op *join) setColumns(spec *exec.JoinSpec, n *node, widths [2]int) {
	left, right := len(n.inputs[0].schema), len(n.inputs[1].schema)
	position := func(c int) int {
		switch {
		case c < left:
			return c
		case c < left+right:
			return c - left + widths[0]
		}
		return widths[0] + widths[1]
	}
	spec.Columns = each(op.columns, position)
	if op.condition != nil {
		used := expr.Columns(op.condition)
		residual := expr.Remap(op.condition, func(c int) int { return slices.Index(used, c) })
		spec.ResidualColumns = each(used, position)
		spec.Residual = func(b arrow.RecordBatch) ([]int32, error) { return expr.Filter(residual, b) }
	}
}
