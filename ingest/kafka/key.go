package kafka

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/internal/avrorows"
	"github.com/deltastore/deltastore/internal/fileformat"
	"github.com/deltastore/deltastore/internal/fileformat/raw"
	"github.com/deltastore/deltastore/internal/jsontext"
	"github.com/deltastore/deltastore/schema"
)

// appendName starts a member of an object.
func appendName(text []byte, name string) []byte {
	return append(jsontext.AppendString(text, name), ':')
}

// appendColumns adds the members that tell of a record, each with a comma after it.
func (g *gathering) appendColumns(ctx context.Context, r *kgo.Record) (err error) {
	text := g.text
	if name := g.Columns.Key; name != "" {
		text, err = g.appendKey(ctx, appendName(text, name), r.Key)
		if err != nil {
			return err
		}
		text = append(text, ',')
	}
	if name := g.Columns.Partition; name != "" {
		text = strconv.AppendInt(appendName(text, name), int64(r.Partition), 10)
		text = append(text, ',')
	}
	if name := g.Columns.Offset; name != "" {
		text = strconv.AppendInt(appendName(text, name), r.Offset, 10)
		text = append(text, ',')
	}
	if name := g.Columns.Time; name != "" {
		text = append(appendTime(appendName(text, name), r), ',')
	}
	g.text = text
	return nil
}

func appendTime(text []byte, r *kgo.Record) []byte {
	if !hasTime(r) {
		return append(text, "null"...)
	}
	text = r.Timestamp.UTC().AppendFormat(append(text, '"'), time.RFC3339Nano)
	return append(text, '"')
}

func (g *gathering) appendKey(ctx context.Context, text, key []byte) ([]byte, error) {
	if key == nil {
		return append(text, "null"...), nil
	}
	if g.keyIsBinary {
		text = base64.StdEncoding.AppendEncode(append(text, '"'), key)
		return append(text, '"'), nil
	}
	key, isAvro, err := g.keyText(ctx, key)
	if isAvro && bytes.HasPrefix(key, []byte(`"`)) {
		return append(text, key...), err
	}
	return jsontext.AppendString(text, raw.View(key)), err
}

// keyText returns a key as it is or, if it is Avro, as JSON.
func (g *gathering) keyText(ctx context.Context, key []byte) (_ []byte, isAvro bool, err error) {
	if g.registry != nil && avrorows.IsFramed(key) {
		key, err = g.registry.AppendJSON(ctx, nil, key)
		return key, true, err
	}
	// A number that was serialized as its bytes mostly starts with a zero.
	if !utf8.Valid(key) || bytes.IndexByte(key, 0) >= 0 {
		return nil, false, faultf("the record's key, %.32x in hex, is not text; only a key column of the type binary can hold it", key)
	}
	return key, false, nil
}

// addTombstone adds a row that deletes the record's key, if the run has one.
func (g *gathering) addTombstone(ctx context.Context, r *kgo.Record) error {
	switch {
	case g.SkipTombstones:
		return nil
	case g.key == nil:
		if !g.toldOfTombstones {
			g.logger.InfoContext(ctx, g.placeAt(r.Partition, r.Offset)+" is a tombstone; those add no row, and delete one only if the table is fed by key")
		}
		g.toldOfTombstones = true
		return nil
	}
	if err := g.lookForTable(ctx); err != nil {
		return err
	}
	switch {
	case !g.mayHaveRows:
		return nil // A table that was made from this would have no columns but the key.
	case g.tombstoneFault != nil:
		return fault{g.tombstoneFault}
	}
	members, err := g.keyMembers(ctx, r.Key)
	if err != nil {
		return err
	}
	members = append(appendName(members, tombstoneColumn), "true"...)
	return g.addLine(ctx, r, members, nil)
}

// lookForTable finds out, once in a batch, whether the table has been made meanwhile.
func (g *gathering) lookForTable(ctx context.Context) error {
	if g.hasTable || g.lookedForTable {
		return nil
	}
	table, err := g.target.Columns(ctx, "")
	g.noteTable(table)
	g.lookedForTable = true
	return err
}

// keyMembers returns the columns of the run's key that a record's key stands for, each with
// a comma after it. That is an object which has them, or else the value of the only one.
func (g *gathering) keyMembers(ctx context.Context, key []byte) (members []byte, err error) {
	if key == nil {
		return nil, errTombstone("has no key")
	}
	wanted := g.keyInValues()
	if len(wanted) == 0 {
		return nil, nil
	}
	key, _, err = g.keyText(ctx, key)
	if err != nil {
		return nil, err
	}
	value, err := payloadOf(key, &g.keyWrappers)
	isWrapper := bytes.HasPrefix(trim(key), []byte("{")) && string(value) != "null"
	switch isJSON := err == nil; {
	case !isJSON && json.Valid(key):
		return nil, errTombstone("has a key that is at fault: %w", err)
	case isJSON && value[0] == '{':
		return g.pickMembers(value, wanted)
	case len(wanted) > 1:
		return nil, errTombstone("has the key %.40q, which is no JSON object with %s", key, strings.Join(wanted, " and "))
	case isJSON && (isKeyValue(value) || isWrapper):
		members = append(appendName(nil, wanted[0]), value...)
	default:
		members = jsontext.AppendString(appendName(nil, wanted[0]), string(key))
	}
	return append(members, ','), nil
}

// keyInValues returns the columns of the run's key that are not added ones.
func (f *format) keyInValues() []string {
	return slices.DeleteFunc(slices.Clone(f.key), f.isAdded)
}

func (f *format) isAdded(name string) bool { return f.has(f.added, name) }

func (f *format) has(columns schema.Schema, name string) bool {
	return slices.ContainsFunc(columns, func(column schema.Field) bool { return f.sameName(column.Name, name) })
}

// isKeyValue reports whether JSON is a string or a whole number. Any other key, such as 007
// or null, is likelier to be a string's own text.
func isKeyValue(value []byte) bool {
	number, err := strconv.ParseInt(string(value), 10, 64)
	return value[0] == '"' || err == nil && strconv.FormatInt(number, 10) == string(value)
}

func (g *gathering) pickMembers(object []byte, wanted []string) (members []byte, err error) {
	s := fileformat.ScanMessage(object)
	s.Peek()
	for s.Enter(); s.MoreMembers(); {
		name := string(s.Key())
		value := s.Skip()
		if i := slices.IndexFunc(wanted, func(column string) bool { return g.sameName(column, name) }); i >= 0 {
			members = append(appendName(members, name), value...)
			members = append(members, ',')
			wanted = slices.Delete(wanted, i, i+1)
		}
	}
	if len(wanted) > 0 {
		return nil, errTombstone("has the key %.80s, which lacks %s", object, wanted[0])
	}
	return members, nil
}

func errTombstone(format string, args ...any) error {
	return fault{deltaerr.MalformedRecord.Advise(deltaerr.Advice{skipTombstones()}, "the tombstone names no row: it "+format, args...)}
}
