package fileformat

import (
	"context"
	"iter"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/deltastore/deltastore/internal/batch"
	"github.com/deltastore/deltastore/internal/env"
	"github.com/deltastore/deltastore/internal/parallel"
	"github.com/deltastore/deltastore/memory"
)

// Read yields the columns at the given positions.
func (src *Source) Read(ctx context.Context, columns []int) batch.Seq {
	return src.read(ctx, selection{stored: src.declared.Select(columns)}, false)
}

// Lend is like Read, with the batches on loan.
func (src *Source) Lend(ctx context.Context, columns []int) batch.Seq {
	return src.read(ctx, selection{stored: src.declared.Select(columns)}, true)
}

// read yields the wanted columns.
func (src *Source) read(ctx context.Context, wanted selection, lend bool) batch.Seq {
	return func(yield func(arrow.RecordBatch, error) bool) {
		for _, f := range src.texts {
			if err := f.checkUnambiguous(ctx, src.settings.deciding(wanted.stored)); err != nil {
				yield(nil, err)
				return
			}
		}
		src.TellSurvey(ctx)
		size := func(p piece) int64 { return p.memoryBytes }
		read := func(ctx context.Context, p piece) batch.Seq { return p.read(ctx, lend) }
		rows := batch.Staged(ctx, src.env.Memory, deposit(src.Size()), func(budget *memory.Budget) batch.Seq {
			return batch.Coalesce(parallel.OrderedWithin(ctx, parallel.Workers(), budget, size, src.pieces(ctx, wanted), read))
		})
		for b, err := range rows {
			if err != nil {
				yield(nil, err)
				return
			}
			if !yield(b, nil) {
				// A sample that was not confirmed may have been read in the wrong style.
				if !src.sampled {
					src.tellReadings(context.WithoutCancel(ctx))
				}
				return
			}
		}
		src.tellSurvey(ctx)
		src.tellReadings(ctx)
	}
}

// pieces yields those of all the files in order, and reports them as progress.
func (src *Source) pieces(ctx context.Context, wanted selection) iter.Seq2[piece, error] {
	return func(yield func(piece, error) bool) {
		progress := env.Progress{Stage: "reading", Total: src.Size()}
		for i, f := range src.files {
			if src.inputs[i].onlySurveyed {
				continue
			}
			for p, err := range f.pieces(ctx, wanted.stored) {
				// Not in the worker: were the callback to panic there, the piece
				// would not be read, and those after it would wait for ever.
				src.env.Progress(advance(&progress, p.bytes))
				if typed, ok := f.(*typedFile); ok && typed.bad != nil && err == nil {
					p = typed.withRecords(p, wanted.stored)
				}
				if !yield(wanted.addMetadata(src.inputs[i], p), err) || err != nil {
					return
				}
			}
		}
	}
}
