package badrows

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/cespare/xxhash/v2"

	"github.com/deltastore/deltastore/internal/batch"
	"github.com/deltastore/deltastore/internal/exec"
	"github.com/deltastore/deltastore/schema"
)

// A record's key is the same whenever the same input is loaded into the same table, however
// that is cut into batches, and differs for any other record. It is, in big-endian order:
//
//   - 8 bytes of a hash of the load's name, the file's name and the file's content;
//   - 8 of the line;
//   - 8 of a hash of the text;
//   - 4 that count the load's earlier records with the same first 24.
//
// A message's place stands for its content. For other rows that no file holds, all the
// load's rows do.
const (
	keyPrefixBytes = 24
	keyBytes       = 28
)

// Finished are the bad records of a load that has read all its rows.
type Finished struct {
	// spool has [Columns] and then the key, in whose order they are.
	spool *exec.Spool
	// First and Last are the least and the greatest key.
	First, Last []byte
}

// KeyColumn is the position of the key in [Finished.Batches].
const KeyColumn = 4

func keyField() schema.Field { return schema.Column("key", schema.Of(schema.Binary)) }

// Count returns the number of records.
func (f *Finished) Count() int64 { return f.spool.Rows() }

// Batches yields [Columns] and then the key, in the order of that.
func (f *Finished) Batches() batch.Seq { return f.spool.Batches() }

// Finish is called after the load's last row. It fails if too many are bad. The load's
// name tells it from others that share a table of bad rows.
func (c *Collector) Finish(ctx context.Context, load string) (*Finished, error) {
	if c.finished != nil {
		return c.finished, nil
	}
	if err := c.flush(); err != nil {
		return nil, err
	}
	n := numbering{
		finished: &Finished{spool: exec.NewSpool(c.Env, append(Columns(), keyField()))},
		tallies:  make([]tally, len(c.files)),
	}
	err := n.addAll(c.sorted(ctx, load))
	if err == nil {
		err = c.checkShare(n.tallies)
	}
	if err != nil {
		n.finished.spool.Close()
		return nil, err
	}
	c.finished = n.finished
	return c.finished, nil
}

// prefixColumn follows the gathered columns in what is sorted.
const prefixColumn = offsetColumn + 1

// sorted yields the gathered records with the prefixes of their keys, by which they are ordered.
func (c *Collector) sorted(ctx context.Context, load string) batch.Seq {
	if c.spool.Rows() == 0 {
		return batch.Of()
	}
	columns := append(gatheredColumns(), keyField())
	inputs := map[int64]string{}
	keyed := batch.Map(c.spool.Batches(), func(b arrow.RecordBatch) (_ arrow.RecordBatch, err error) {
		names, lines, texts := b.Column(0).(*array.String), b.Column(1).(*array.Int64), b.Column(2).(*array.String)
		var prefixes []byte
		for i, id := range batch.Values[int64](b.Column(fileIDColumn)) {
			if inputs[id] == "" {
				inputs[id], err = c.nameInput(ctx, load, c.files[id])
				if err != nil {
					return nil, err
				}
			}
			line := int64(-1)
			if lines.IsValid(i) {
				line = lines.Value(i)
			}
			prefixes = binary.BigEndian.AppendUint64(prefixes, xxhash.Sum64String(inputs[id]+names.Value(i)))
			prefixes = binary.BigEndian.AppendUint64(prefixes, uint64(line))
			prefixes = binary.BigEndian.AppendUint64(prefixes, xxhash.Sum64String(texts.Value(i)))
		}
		return batch.New(columns, append(slices.Clip(b.Columns()), keysOf(prefixes, keyPrefixBytes)), int(b.NumRows())), nil
	})
	order := []exec.SortKey{{Column: prefixColumn}, {Column: fileIDColumn}, {Column: offsetColumn}}
	return exec.Sort(ctx, c.Env, batch.Stream{Schema: columns, Batches: keyed}, order)
}

// nameInput returns what is hashed before the name of a file.
func (c *Collector) nameInput(ctx context.Context, load string, f *File) (_ string, err error) {
	var content uint64
	switch {
	case c.HasMessages():
	case f.ID == 0:
		content = c.rowsHash
	default:
		content, err = f.Fingerprint(ctx)
	}
	return fmt.Sprintf("%s\n%016x\n", load, content), err
}

// keysOf returns a column of the keys of one width that lie side by side.
func keysOf(keys []byte, width int) arrow.Array {
	offsets := make([]int32, len(keys)/width+1)
	for i := range offsets {
		offsets[i] = int32(i * width)
	}
	return batch.FromBytes(arrow.BinaryTypes.Binary, offsets, keys, nil)
}

// A numbering completes the keys of sorted records, and drops the repeats of a record.
type numbering struct {
	finished *Finished
	// tallies has one for each file.
	tallies []tally
	// These are of the last record.
	prefix       []byte
	file, offset int64
	earlier      uint32
}

func (n *numbering) addAll(sorted batch.Seq) error { return exec.Emit(n.add).All(sorted) }

func (n *numbering) add(b arrow.RecordBatch) error {
	files := batch.Values[int64](b.Column(fileIDColumn))
	offsets := batch.Values[int64](b.Column(offsetColumn))
	prefixes := b.Column(prefixColumn).(*array.Binary)
	var kept []int32
	var keys []byte
	for i, file := range files {
		switch prefix := prefixes.Value(i); {
		case !bytes.Equal(prefix, n.prefix):
			n.prefix = append(n.prefix[:0], prefix...)
			n.earlier = 0
		case file == n.file && offsets[i] == n.offset:
			continue
		default:
			n.earlier++
		}
		n.file = file
		n.offset = offsets[i]
		n.tallies[file].add(b, i, offsets[i])
		kept = append(kept, int32(i))
		keys = append(keys, n.prefix...)
		keys = binary.BigEndian.AppendUint32(keys, n.earlier)
	}
	if len(kept) == 0 {
		return nil
	}
	f := n.finished
	if f.First == nil {
		f.First = keys[:keyBytes]
	}
	f.Last = keys[len(keys)-keyBytes:]
	columns := slices.Clip(batch.TakeRows(b, kept).Columns()[:KeyColumn])
	return f.spool.Add(batch.New(f.spool.Schema(), append(columns, keysOf(keys, keyBytes)), len(kept)))
}
