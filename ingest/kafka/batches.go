package kafka

import (
	"encoding/binary"
	"iter"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// A batch of records starts with its offset, and then has these fields.
// See https://kafka.apache.org/documentation/#recordbatch.
const lengthAt, epochAt, magicAt = 8, 12, 16

// partBytes is enough that small batches share the cost of unpacking a part.
const partBytes = 32 << 10

// afterBatch returns what follows the first batch, which may be cut short.
func afterBatch(batches []byte) []byte {
	if len(batches) <= magicAt {
		return nil
	}
	size := epochAt + int64(binary.BigEndian.Uint32(batches[lengthAt:]))
	return batches[min(size, int64(len(batches))):]
}

// partsOf yields an answer as one or more, each with the next few of its batches. One that
// lists aborted transactions stays whole, since only its earlier batches show which have ended.
func partsOf(answer kmsg.FetchResponseTopicPartition) iter.Seq[*kmsg.FetchResponseTopicPartition] {
	return func(yield func(*kmsg.FetchResponseTopicPartition) bool) {
		for rest := answer.RecordBatches; ; {
			start := rest
			for len(rest) > 0 && (len(start)-len(rest) < partBytes || len(answer.AbortedTransactions) > 0) {
				rest = afterBatch(rest)
			}
			part := answer
			part.RecordBatches = start[:len(start)-len(rest)]
			if !yield(&part) || len(rest) == 0 {
				return
			}
		}
	}
}

// epochBefore returns the leader epoch of the last batch of records that starts before an
// offset. The records themselves do not tell, since aborted ones are left out.
func epochBefore(batches []byte, offset int64) int32 {
	epoch := int32(noEpoch)
	for len(batches) > magicAt && int64(binary.BigEndian.Uint64(batches)) < offset {
		if batches[magicAt] >= 2 {
			epoch = int32(binary.BigEndian.Uint32(batches[epochAt:]))
		}
		batches = afterBatch(batches)
	}
	return epoch
}
