package kafka

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// batchOf returns a batch of one record, which is not compressed whatever its codec says.
func batchOf(offset int64, size int, codec kgo.CompressionCodecType) []byte {
	record := kmsg.Record{Value: make([]byte, size)}
	record.Length = int32(len(record.AppendTo(nil)) - 1)
	batch := kmsg.RecordBatch{FirstOffset: offset, Magic: 2, Attributes: int16(codec), NumRecords: 1, Records: record.AppendTo(nil)}
	stored := batch.AppendTo(nil)
	binary.BigEndian.PutUint32(stored[lengthAt:], uint32(len(stored)-epochAt))
	binary.BigEndian.PutUint32(stored[magicAt+1:], crc32.Checksum(stored[magicAt+5:], crc32.MakeTable(crc32.Castagnoli)))
	return stored
}

func TestADamagedBatchIsNotPassed(t *testing.T) {
	c := &consumer{Options: &Options{}, scratch: newScratch(), position: position{cursors: map[int32]cursor{}}, ends: map[int32]int64{0: 3}}
	answer := &kmsg.FetchResponseTopicPartition{
		RecordBatches: slices.Concat(batchOf(0, 1, kgo.CodecNone), batchOf(1, partBytes, kgo.CodecGzip), batchOf(2, 1, kgo.CodecNone)),
	}
	take := func(records []*kgo.Record, _ int64) (int, int64, error) { return len(records), 1, nil }
	if _, err := c.receive(answer, fetchBytes, take); err != nil || c.cursors[0].next != 1 {
		t.Fatalf("got the offset %d and %v, want to stop before the damage", c.cursors[0].next, err)
	}
	if _, err := c.receive(answer, fetchBytes, take); err == nil || !strings.Contains(err.Error(), "offset 1") {
		t.Errorf("got the error %v, want one of offset 1", err)
	}
}

func TestABatchDoesNotOwnTheRestOfTheScratch(t *testing.T) {
	compressor, err := kgo.DefaultCompressor(kgo.ZstdCompression())
	if err != nil {
		t.Fatal(err)
	}
	compressed, codec := compressor.Compress(new(bytes.Buffer), make([]byte, 100))
	s := newScratch()
	s.plain = make([]byte, 0, 1<<20)
	s.reset(fetchBytes)
	if plain, err := s.Decompress(compressed, codec); err != nil || cap(plain) != 100 {
		t.Errorf("got room for %d bytes and %v, want 100", cap(plain), err)
	}
}
