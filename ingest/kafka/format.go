package kafka

import (
	"context"
	"log/slog"
	"slices"
	"strings"
	"sync"

	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/ingest"
	"github.com/deltastore/deltastore/internal/avrorows"
	"github.com/deltastore/deltastore/internal/fileformat"
	"github.com/deltastore/deltastore/internal/fileformat/sniff"
	"github.com/deltastore/deltastore/internal/unwrap"
	"github.com/deltastore/deltastore/schema"
)

// tombstoneColumn marks the rows that delete their key. It is not stored.
const tombstoneColumn = "deltastore_tombstone"

// A format is how records become the rows of one table.
type format struct {
	*Options
	target ingest.Target
	logger *slog.Logger
	// reading is for the JSON reader. Its schema has the added columns too.
	reading fileformat.Options
	// added are the columns that no value has.
	added schema.Schema
	// registry is nil unless the values are Avro.
	registry *avrorows.Registry

	isDebezium, keyIsBinary, cleansNames, addsColumns bool
	// key has the columns of the run's key, or that hold its fields. It is nil for an append.
	key []string
	// tombstoneFault, if set, is why no tombstone can be applied.
	tombstoneFault error
	// mayHaveRows says that the table exists, or that a row is on its way there.
	mayHaveRows bool
	// hasTable says that the table has been seen, and numbered are its [numberedColumns], which it cannot gain later.
	hasTable bool
	numbered schema.Schema
	// toldOfTombstones says that there has been a note of those that are passed over.
	toldOfTombstones bool
	// eventStart is what each of Debezium's events starts with, if there are added columns.
	eventStart []byte
	// renames are those of the Avro schemas so far.
	renames []avrorows.Rename
	// told is for the reader's notes, and the warnings of renames.
	told sync.Map
	// spare has the buffers of a batch that is committed.
	spare chan buffers
}

func newFormat(ctx context.Context, o *Options, target ingest.Target) (*format, error) {
	f := &format{Options: o, target: target, logger: target.Logger(), spare: make(chan buffers, 1)}
	var err error
	f.reading, err = unwrap.FileOptions(o.JSON)
	if err != nil {
		return nil, err
	}
	f.cleansNames = target.Options().CleanNames || f.reading.CleanNames
	if err := f.checkReading(); err != nil {
		return nil, err
	}
	if err := f.setKey(target.Options()); err != nil {
		return nil, err
	}
	if err := f.addColumns(ctx); err != nil {
		return nil, err
	}
	if f.isDebezium && len(f.reading.Schema) > len(f.added) {
		return nil, deltaerr.InvalidArgument.Errorf("Debezium's events have their own types, so a schema can name only the added columns; for others, create the table first")
	}
	if r := o.Registry; r.URL != "" {
		f.registry, err = avrorows.NewRegistry(avrorows.RegistryOptions{URL: r.URL, User: r.User, Password: r.Password, TLS: r.TLS})
	}
	return f, err
}

func (f *format) close() {
	if f.registry != nil {
		f.registry.Close()
	}
}

func (f *format) checkReading() error {
	switch r := f.reading; {
	case r.Format != "" && r.Format.Reader() != sniff.JSON:
		return deltaerr.UnsupportedFeature.Errorf("the values of a topic are JSON or Avro, and cannot be read as %s", r.Format)
	case r.Encoding != "":
		return deltaerr.UnsupportedFeature.Errorf("the values of a topic must be UTF-8, so no encoding can be given")
	case f.Registry.URL != "" && len(r.Schema) > 0:
		return deltaerr.InvalidArgument.Errorf("Avro has its own types, so no schema can be given; for others, create the table first")
	}
	return nil
}

func (f *format) setKey(run ingest.Options) error {
	upsert := run.Upsert
	switch {
	case upsert == nil:
		return nil
	case upsert.Envelope != "":
		f.isDebezium = true
		return nil
	case upsert.Partial:
		return deltaerr.UnsupportedFeature.Errorf("partial updates from a topic are not supported: each record replaces its row, and a field that it lacks is NULL or its default")
	}
	for _, name := range upsert.On {
		if column := columnOf(name); !slices.Contains(f.key, column) {
			f.key = append(f.key, column)
		}
	}
	isOrder := func(column string) bool { return f.sameName(column, columnOf(upsert.LatestBy)) }
	if upsert.LatestBy != "" && !isOrder(f.Columns.Offset) && !isOrder(f.Columns.Time) {
		advice := deltaerr.Advice{deltaerr.Do("order by the column of the records' offset or time"), skipTombstones()}
		f.tombstoneFault = deltaerr.MalformedRecord.Advise(advice, "a tombstone has no %s, which orders the changes of a key", upsert.LatestBy)
	}
	return nil
}

func skipTombstones() deltaerr.Remedy {
	return deltaerr.SkipTombstones.Use("to pass over such records")
}

// columnOf returns the first name of a dotted one.
func columnOf(name string) string {
	path, err := schema.ParsePath(name)
	if err != nil {
		return name
	}
	return path[0]
}

func (f *format) sameName(a, b string) bool {
	if a == "" || b == "" {
		return false
	}
	return strings.EqualFold(a, b) || f.cleansNames && schema.CleanName(a) == schema.CleanName(b)
}

// addColumns settles the added columns. Each has the type that the schema gives it, or else
// the table, or else its own.
func (f *format) addColumns(ctx context.Context) error {
	table, err := f.target.Columns(ctx, "")
	if err != nil {
		return err
	}
	f.noteTable(table)
	f.addsColumns = f.Columns != Columns{}
	given := slices.Concat(f.reading.Schema, table.Plain())
	add := func(name string, kind schema.Kind) {
		if name != "" {
			f.added = append(f.added, schema.Column(name, f.typeIn(given, name, schema.Of(kind))))
		}
	}
	add(f.Columns.Key, schema.String)
	f.keyIsBinary = len(f.added) > 0 && f.added[0].Type.Kind == schema.Binary
	add(f.Columns.Partition, schema.Integer)
	add(f.Columns.Offset, schema.Long)
	add(f.Columns.Time, schema.Timestamp)
	if f.key != nil {
		add(tombstoneColumn, schema.Boolean)
	}
	if len(f.added) == 0 {
		return nil
	}
	for _, column := range f.added {
		if !f.has(f.reading.Schema, column.Name) {
			f.reading.Schema = append(f.reading.Schema, column)
		}
	}
	return f.added.Validate()
}

func (f *format) noteTable(table schema.Schema) {
	f.hasTable = len(table) > 0
	f.mayHaveRows = f.mayHaveRows || f.hasTable
	f.numbered = numberedColumns(table)
}

func (f *format) typeIn(columns schema.Schema, name string, otherwise schema.Type) schema.Type {
	for _, column := range columns {
		if f.sameName(column.Name, name) {
			return column.Type
		}
	}
	return otherwise
}
