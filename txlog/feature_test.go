package txlog_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/schema"
	"github.com/deltastore/deltastore/txlog"
)

func describe(p txlog.Protocol) string {
	return fmt.Sprint(p.MinReaderVersion, p.MinWriterVersion, p.ReaderFeatures, p.WriterFeatures)
}

func TestNewTableGetsTheLowestProtocol(t *testing.T) {
	long := column("x", schema.Long)
	for _, test := range []struct {
		field    schema.Field
		property string
		want     string
	}{
		{long, "owner=x", "1 2 [] []"},
		{long, "delta.enableDeletionVectors=false", "1 2 [] []"},
		{long, "delta.constraints.positive=x > 0", "1 3 [] []"},
		{long, "DELTA.ENABLECHANGEDATAFEED=TRUE", "1 4 [] []"},
		{long.With("delta.generationExpression", "1"), "", "1 4 [] []"},
		{long, "delta.columnMapping.mode=id", "2 5 [] []"},
		{long.With("delta.identity.start", 1), "", "1 6 [] []"},
		{long, "delta.minWriterVersion=3", "1 3 [] []"},
		{long, "delta.minReaderVersion=3", "3 7 [] [appendOnly invariants]"},
		{long.With("CURRENT_DEFAULT", "1"), "", "1 7 [] [allowColumnDefaults appendOnly invariants]"},
		{long, "delta.enableRowTracking=true", "1 7 [] [appendOnly domainMetadata invariants rowTracking]"},
		{long, "delta.enableInCommitTimestamps=true", "1 7 [] [appendOnly inCommitTimestamp invariants]"},
		{long, "delta.checkpointPolicy=v2", "3 7 [v2Checkpoint] [appendOnly invariants v2Checkpoint]"},
		{long, "delta.feature.vacuumprotocolcheck=supported", "3 7 [vacuumProtocolCheck] [appendOnly invariants vacuumProtocolCheck]"},
		{column("x", schema.Variant), "delta.columnMapping.mode=name", "3 7 [columnMapping variantType] [appendOnly columnMapping invariants variantType]"},
		{schema.Column("x", schema.ArrayOf(schema.Of(schema.TimestampNTZ))), "", "3 7 [timestampNtz] [appendOnly invariants timestampNtz]"},
	} {
		tb := emptyTable(t)
		tb.create(schema.Schema{test.field}, nil, test.property)
		s := tb.reopen().latest()
		equal(t, describe(s.Protocol()), test.want)
		for key := range s.Metadata().Configuration {
			if strings.HasPrefix(key, "delta.feature.") || strings.HasPrefix(key, "delta.min") {
				t.Errorf("%s stayed among the properties", key)
			}
		}
	}
}

func TestRaisedProtocolListsTheOlderFeatures(t *testing.T) {
	tb := newTable(t, "delta.columnMapping.mode=name")
	s := tb.latest()
	tb.commit(txlog.Transaction{Metadata: new(must(s.Metadata().WithSchema(append(s.Schema()[:2:2], column("at", schema.TimestampNTZ)))))})
	equal(t, describe(tb.latest().Protocol()),
		"3 7 [columnMapping timestampNtz] [appendOnly changeDataFeed checkConstraints columnMapping generatedColumns invariants timestampNtz]")
}

func TestFeaturesAreRefusedByName(t *testing.T) {
	for _, test := range []struct {
		feature      txlog.Feature
		bindsReaders bool
		read, write  error
	}{
		{"typeWidening-preview", true, nil, nil},
		{"variantShredding-preview", true, nil, nil},
		{"inCommitTimestamp-preview", false, nil, nil},
		{"collations-preview", false, nil, deltaerr.UnsupportedForWrite},
		{"icebergCompatV2", false, nil, deltaerr.UnsupportedForWrite},
		{"novel", false, nil, deltaerr.UnsupportedForWrite},
		{"novel", true, deltaerr.UnsupportedForRead, nil},
		{"catalogManaged", true, deltaerr.UnsupportedForRead, nil},
	} {
		p := txlog.Protocol{MinReaderVersion: 3, MinWriterVersion: 7, WriterFeatures: []txlog.Feature{test.feature}}
		if test.bindsReaders {
			p.ReaderFeatures = p.WriterFeatures
		}
		tb := newTable(t)
		tb.put(logKey(1, "json"), `{"protocol":`+string(must(json.Marshal(p)))+`}`)
		s, err := tb.Latest(t.Context())
		if test.read != nil {
			fails(t, err, test.read, string(test.feature))
			must(tb.At(t.Context(), 0))
			continue
		}
		var name []string
		if test.write != nil {
			name = []string{string(test.feature)}
		}
		fails(t, errorOf(tb.Commit(t.Context(), txlog.Transaction{Read: s})), test.write, name...)
		fails(t, tb.Checkpoint(t.Context(), s), test.write, name...)
	}

	tb := newTable(t)
	tb.put(logKey(1, "json"), `{"protocol":{"minReaderVersion":4,"minWriterVersion":8}}`)
	fails(t, tb.open(), deltaerr.InvalidProtocol, "reader version 4")
}

func TestPropertyCountsOnlyIfTheProtocolAllows(t *testing.T) {
	tb := emptyTable(t)
	tb.put(logKey(0, "json"), protocolLine, strings.Replace(metadataLine, `"configuration":{}`, `"configuration":{"delta.enableDeletionVectors":"true",`+
		`"delta.columnMapping.mode":"id","delta.checkpointInterval":"x","delta.deletedFileRetentionDuration":"2 months","delta.novel":"1"}`, 1))
	c := tb.latest().Config()
	equal(t, []any{c.DeletionVectors, c.ColumnMapping, c.CheckpointInterval, c.DeletedFileRetention > 36500*day}, []any{false, "none", 0, true})
	tb.setProperties("owner=x")
	equal(t, tb.latest().Config().ColumnMapping, "none")
}

func TestRowTrackingNeedsItsColumnNames(t *testing.T) {
	tb := emptyTable(t)
	m := txlog.Metadata{ID: "x", SchemaString: schemaString, Configuration: pairs("delta.enableRowTracking=true", "delta.feature.rowTracking=supported")}
	must(tb.Commit(t.Context(), txlog.Transaction{Metadata: &m}))
	equal(t, tb.latest().Config().RowTracking, false)
	tb.setProperties("delta.enableRowTracking=true")
	equal(t, tb.latest().Config().RowTracking, true)
}

func TestProperties(t *testing.T) {
	c := newTable(t, "delta.logRetentionDuration=INTERVAL 1 week 2 Days", "delta.deletedFileRetentionDuration=36 hours",
		"delta.targetFileSize=128mb", "delta.parquet.compression.codec=SNAPPY", "delta.constraints.Big=id > 1").latest().Config()
	equal(t, []any{c.LogRetention, c.DeletedFileRetention, c.TargetFileSize, c.Codec, c.Constraints},
		[]any{9 * day, 36 * time.Hour, int64(128 << 20), "snappy", pairs("big=id > 1")})

	for _, test := range []struct {
		property string
		class    error
		word     string
	}{
		{"delta.enableDeletionVector=true", deltaerr.UnknownProperty, "delta.enableDeletionVectors"},
		{"delta.appendOnly=yes", deltaerr.InvalidProperty, "true, false"},
		{"delta.checkpointInterval=0", deltaerr.InvalidProperty, "from 1"},
		{"delta.logRetentionDuration=1 month", deltaerr.InvalidProperty, "weeks"},
		{"delta.logRetentionDuration=-1 day", deltaerr.InvalidProperty, "interval"},
		{"delta.targetFileSize=big", deltaerr.InvalidProperty, "128mb"},
		{"delta.feature.novel=supported", deltaerr.UnsupportedForWrite, "novel"},
		{"delta.enableIcebergCompatV2=true", deltaerr.UnsupportedForWrite, "Iceberg"},
	} {
		fails(t, errorOf(txlog.NewMetadata(idSchema(), nil, pairs(test.property))), test.class, test.word)
	}
}

func TestInvalidDefinitions(t *testing.T) {
	nested := append(idSchema(), schema.Column("s", schema.StructOf(column("a b", schema.Long))))
	fails(t, errorOf(txlog.NewMetadata(nested, []string{"s"}, nil)), deltaerr.InvalidPartitioning)
	fails(t, errorOf(txlog.NewMetadata(idSchema(), []string{"id", "p"}, nil)), deltaerr.InvalidPartitioning)
	fails(t, errorOf(txlog.NewMetadata(idSchema(), []string{"q"}, nil)), deltaerr.UnresolvedColumn)
	fails(t, errorOf(txlog.NewMetadata(nested, []string{"p", "P"}, nil)), deltaerr.DuplicateColumns)
	fails(t, errorOf(txlog.NewMetadata(nil, nil, nil)), deltaerr.InvalidArgument)

	m := must(txlog.NewMetadata(nested, nil, nil))
	fails(t, errorOf(emptyTable(t).Commit(t.Context(), txlog.Transaction{Metadata: &m})), deltaerr.InvalidColumnName, "s.`a b`", "delta.columnMapping.mode")
	emptyTable(t).create(nested, nil, "delta.columnMapping.mode=name")
}

func TestColumnMapping(t *testing.T) {
	m := must(txlog.NewMetadata(append(idSchema(), schema.Column("a", schema.ArrayOf(schema.StructOf(column("x", schema.Long))))), nil, nil))
	fails(t, errorOf(m.WithProperties(pairs("delta.columnMapping.mode=id"), nil)), deltaerr.InvalidProperty)
	m = must(m.WithProperties(pairs("delta.columnMapping.mode=name"), nil))
	fails(t, errorOf(m.WithProperties(nil, []string{"delta.columnMapping.mode"})), deltaerr.InvalidProperty)
	s := must(txlog.NewLayout(m)).Schema

	renamed, copied := s[0], s[0]
	renamed.Name, copied.Name = "key", "copy"
	m = must(m.WithSchema(schema.Schema{renamed, s[2]}))
	m = must(m.WithSchema(schema.Schema{renamed, s[2], s[1], copied})) // p was dropped, so this is another p.
	l := must(txlog.NewLayout(m))
	var got []string
	for _, f := range l.Physical(l.Schema).All() {
		id, _ := f.Int(schema.FieldIDKey)
		got = append(got, fmt.Sprint(f.Name[:min(4, len(f.Name))], " ", id))
	}
	equal(t, got, []string{"id 1", "a 4", "elem 0", "x 3", "col- 5", "col- 6"})
	equal(t, l.PhysicalPath(schema.Path{"KEY"}), schema.Path{"id"})
	equal(t, must(m.Replace(idSchema(), nil, nil)).Configuration["delta.columnMapping.maxColumnId"], "8")
}

func TestClusteringUsesPhysicalNames(t *testing.T) {
	tb := newTable(t, "delta.columnMapping.mode=name")
	l := tb.latest().Layout()
	domain := must(l.Cluster([]schema.Path{{"P"}}))
	equal(t, domain.Configuration, `{"clusteringColumns":[["`+l.PhysicalPath(schema.Path{"p"})[0]+`"]],"domainName":"delta.clustering"}`)
	tb.commit(txlog.Transaction{Domains: []txlog.DomainMetadata{domain}})
	equal(t, tb.latest().Layout().ClusteringColumns, []schema.Path{{"p"}})
	equal(t, tb.latest().Supports(txlog.Clustering) && tb.latest().Supports(txlog.Domains), true)
}

func TestUndefinedTypeChangeIsRefused(t *testing.T) {
	tb := emptyTable(t)
	tb.put(logKey(0, "json"), protocolLine, strings.Replace(metadataLine, `\"metadata\":{}`,
		`\"metadata\":{\"delta.typeChanges\":[{\"fromType\":\"string\",\"toType\":\"long\"}]}`, 1))
	fails(t, tb.open(), deltaerr.UnsupportedForRead, "string to long")
}
