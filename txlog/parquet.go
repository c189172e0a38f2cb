package txlog

import (
	"context"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/internal/batch"
	"github.com/deltastore/deltastore/schema"
)

type parquetFile interface {
	Close() error
	read(context.Context, schema.Schema) batch.Seq
	field(schema.Path) (schema.Field, bool)
}

func (l *Log) openParquet(_ context.Context, p *part) (parquetFile, error) {
	return nil, deltaerr.UnsupportedFeature.Errorf("cannot read the Parquet checkpoint %s", l.name(p.key))
}

func encodeParquet(schema.Schema, string, arrow.RecordBatch, batch.Seq) ([]byte, error) {
	return nil, deltaerr.UnsupportedFeature.Errorf("cannot write Parquet checkpoints")
}
