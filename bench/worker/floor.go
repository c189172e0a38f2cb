//go:build linux

package main

import (
	"cmp"
	"encoding/binary"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"sync"

	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
	"golang.org/x/sync/errgroup"
)

// A piece is a Parquet page, or a part of some other file.
type piece struct {
	path         string
	offset, size int64
	codec        format.CompressionCodec
	// plain is the piece before compression, if it is to be written.
	plain []byte
}

// A floor reads and decompresses pieces, and compresses and writes others, on
// all cores and with nothing in between.
type floor struct {
	encoder *zstd.Encoder
	decoder *zstd.Decoder
	files   map[string]*os.File
	scratch sync.Pool
}

func (j *job) prepareFloor() (work, error) {
	encoder, err1 := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderCRC(false), zstd.WithWindowSize(1<<20))
	decoder, err2 := zstd.NewReader(nil, zstd.WithDecoderConcurrency(0))
	if err := errors.Join(err1, err2, os.Mkdir(j.Table, 0o777)); err != nil {
		return nil, err
	}
	f := &floor{encoder: encoder, decoder: decoder, files: map[string]*os.File{}}
	f.scratch.New = func() any { return &[2][]byte{make([]byte, 4<<20), make([]byte, 4<<20)} }
	var pieces []piece
	for _, path := range j.Reads {
		read, _, err := piecesOf(path, true, j.Columns)
		if err != nil {
			return nil, err
		}
		pieces = append(pieces, read...)
	}
	var outputs []string
	for i, path := range j.Writes {
		written, data, err := piecesOf(path, j.Compress, nil)
		if err != nil {
			return nil, err
		}
		outputs = append(outputs, filepath.Join(j.Table, strconv.Itoa(i)))
		for _, p := range written {
			p.path = outputs[i]
			if p.plain, err = f.decompress(p.codec, nil, data[p.offset:][:p.size]); err != nil {
				return nil, err
			}
			pieces = append(pieces, p)
		}
	}
	return func() (int64, error) { return 0, f.run(j.Reads, outputs, pieces) }, nil
}

// piecesOf cuts a file up. If paged, a Parquet file gives the pages of the
// columns, or of all if none is named.
func piecesOf(path string, paged bool, columns []string) (pieces []piece, data []byte, err error) {
	if data, err = os.ReadFile(path); err != nil {
		return nil, nil, err
	}
	size := int64(len(data))
	if !paged || filepath.Ext(path) != ".parquet" {
		for offset := int64(0); offset < size; offset += 1 << 20 {
			pieces = append(pieces, piece{path: path, offset: offset, size: min(1<<20, size-offset)})
		}
		return pieces, data, nil
	}
	var protocol thrift.CompactProtocol
	var footer format.FileMetaData
	if err := thrift.Unmarshal(&protocol, data[size-8-int64(binary.LittleEndian.Uint32(data[size-8:])):size-8], &footer); err != nil {
		return nil, nil, err
	}
	for _, group := range footer.RowGroups {
		for _, chunk := range group.Columns {
			if len(columns) == 0 || slices.Contains(columns, chunk.MetaData.PathInSchema[0]) {
				if pieces, err = appendPages(pieces, path, data, &chunk.MetaData); err != nil {
					return nil, nil, err
				}
			}
		}
	}
	return pieces, data, nil
}

func appendPages(pieces []piece, path string, data []byte, m *format.ColumnMetaData) ([]piece, error) {
	offset := cmp.Or(m.DictionaryPageOffset, m.DataPageOffset)
	for end := offset + m.TotalCompressedSize; offset < end; {
		var header format.PageHeader
		r := new(thrift.CompactProtocol).NewReaderFromBytes(data[offset:end])
		if err := thrift.NewDecoder(r).Decode(&header); err != nil {
			return nil, err
		}
		v2 := header.DataPageHeaderV2.V
		levels := int64(v2.RepetitionLevelsByteLength + v2.DefinitionLevelsByteLength)
		p := piece{path: path, offset: offset + int64(r.BytesRead()) + levels, size: int64(header.CompressedPageSize) - levels, codec: m.Codec}
		if p.size == 0 || v2.IsCompressed.Valid && !v2.IsCompressed.V {
			p.codec = format.Uncompressed
		}
		pieces, offset = append(pieces, p), p.offset+p.size
	}
	return pieces, nil
}

func (f *floor) decompress(codec format.CompressionCodec, scratch, stored []byte) ([]byte, error) {
	switch codec {
	case format.Zstd:
		return f.decoder.DecodeAll(stored, scratch[:0])
	case format.Snappy:
		return s2.Decode(scratch, stored)
	default:
		return stored, nil
	}
}

func (f *floor) run(inputs, outputs []string, pieces []piece) (err error) {
	for i, path := range slices.Concat(inputs, outputs) {
		open := os.Open
		if i >= len(inputs) {
			open = os.Create
		}
		if f.files[path], err = open(path); err != nil {
			return err
		}
	}
	var moves, syncs errgroup.Group
	moves.SetLimit(runtime.GOMAXPROCS(0))
	for some := range slices.Chunk(pieces, 1+len(pieces)/64) {
		moves.Go(func() error { return f.move(some) })
	}
	if err := moves.Wait(); err != nil {
		return err
	}
	syncs.SetLimit(32)
	for _, path := range outputs {
		syncs.Go(f.files[path].Sync)
	}
	return syncs.Wait()
}

func (f *floor) move(pieces []piece) (err error) {
	scratch := f.scratch.Get().(*[2][]byte)
	defer f.scratch.Put(scratch)
	for _, p := range pieces {
		stored := p.plain
		switch {
		case p.plain == nil:
			stored = slices.Grow(scratch[0][:0], int(p.size))[:p.size]
			if _, err = f.files[p.path].ReadAt(stored, p.offset); err == nil {
				_, err = f.decompress(p.codec, scratch[1], stored)
			}
		case p.codec == format.Zstd:
			stored = f.encoder.EncodeAll(p.plain, scratch[0][:0])
		case p.codec == format.Snappy:
			stored = s2.EncodeSnappy(scratch[0], p.plain)
		}
		if p.plain != nil {
			_, err = f.files[p.path].WriteAt(stored, p.offset)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
