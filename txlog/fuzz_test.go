package txlog_test

import (
	"errors"
	"testing"

	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/txlog"
)

// readEverything may fail, but only with a classified error.
func readEverything(t *testing.T, tb *table) {
	classified := func(err error) bool {
		if _, ok := errors.AsType[*deltaerr.Error](err); err != nil && !ok {
			t.Fatalf("unclassified error: %v", err)
		}
		return err != nil
	}
	s, err := tb.Latest(t.Context())
	if classified(err) {
		return
	}
	classified(errorOf(tb.History(t.Context(), 0)))
	classified(errorOf(s.Tombstones(t.Context())))
	files, err := s.Files(t.Context())
	if classified(err) {
		return
	}
	for _, name := range s.PartitionColumns() {
		classified(errorOf(files.Partition(name)))
	}
	for path := range s.Schema().All() {
		equal(t, len(files.Stats(path).Rows), files.Len())
	}
	for i := range files.Len() {
		classified(errorOf(files.DeletionVector(i).Path()))
	}
}

func seedTable(f *testing.F, properties ...string) *table {
	tb := emptyTable(f)
	m := must(txlog.NewMetadata(idSchema(), []string{"p"}, pairs(append(properties, "delta.enableDeletionVectors=true")...)))
	file := add("p=a/f").WithDeletionVector(txlog.DeletionVector{StorageType: "u", PathOrInlineDV: "ab^-aqEH.-t@S}K{vb[*k^"}, 3)
	file.PartitionValues, file.Stats = txlog.PartitionValues{"p": "a"}, `{"numRecords":3,"minValues":{"id":1},"nullCount":{"id":0}}`
	must(tb.Commit(f.Context(), txlog.Transaction{
		Metadata: &m, Adds: []txlog.Add{file}, Removes: tb.removeOf("g").Removes,
		Txn: &txlog.SetTransaction{AppID: "app"}, Domains: []txlog.DomainMetadata{{Domain: "d"}},
	}))
	return tb
}

func FuzzCommit(f *testing.F) {
	f.Add(seedTable(f).get(logKey(0, "json")))
	f.Add(seedTable(f, "delta.columnMapping.mode=id", "delta.enableRowTracking=true").get(logKey(0, "json")))
	f.Fuzz(func(t *testing.T, text string) {
		tb := emptyTable(t)
		tb.put(logKey(0, "json"), text)
		readEverything(t, tb)
	})
}

func FuzzCheckpoint(f *testing.F) {
	for _, asJSON := range []string{"true", "false"} {
		tb := seedTable(f, "delta.parquet.compression.codec=none", "delta.checkpoint.writeStatsAsStruct=true", "delta.checkpoint.writeStatsAsJson="+asJSON)
		tb.onlyCheckpoint()
		f.Add(tb.get(logKey(0, classic)))
	}
	f.Add(foreignFile(foreignRow{Protocol: &foreignProtocol{2, 1}}, foreignRow{Metadata: &foreignMetadata{schemaString, "x"}}, foreignRow{Add: &foreignAdd{Path: "a"}}))
	f.Fuzz(func(t *testing.T, data string) {
		tb := emptyTable(t)
		tb.put(logKey(0, classic), data)
		readEverything(t, tb)
	})
}
