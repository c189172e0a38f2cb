package parquetio

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
	pqgzip "github.com/parquet-go/parquet-go/compress/gzip"
	"github.com/parquet-go/parquet-go/format"
	"github.com/pierrec/lz4/v4"

	"github.com/deltastore/deltastore/deltaerr"
)

func parseCodec(name string) (format.CompressionCodec, error) {
	switch strings.ToLower(name) {
	case "", "zstd":
		return format.Zstd, nil
	case "snappy":
		return format.Snappy, nil
	case "gzip":
		return format.Gzip, nil
	case "lz4", "lz4_raw":
		return format.Lz4Raw, nil
	case "none", "uncompressed":
		return format.Uncompressed, nil
	}
	return 0, deltaerr.UnsupportedFeature.Errorf("cannot write Parquet with codec %q; use zstd, snappy, gzip, lz4_raw or uncompressed", name)
}

// Pages have checksums of their own, so zstd frames go without.
var (
	zstdEncoder      = sync.OnceValues(func() (*zstd.Encoder, error) { return newZstdEncoder(zstd.WithAllLitEntropyCompression(true)) })
	zstdLightEncoder = sync.OnceValues(func() (*zstd.Encoder, error) { return newZstdEncoder(zstd.WithNoEntropyCompression(true)) })
	zstdDecoder      = sync.OnceValues(func() (*zstd.Decoder, error) {
		return zstd.NewReader(nil, zstd.WithDecoderConcurrency(0), zstd.WithDecodeAllCapLimit(true))
	})
	gzipEncoder = pqgzip.Codec{Level: pqgzip.DefaultCompression}
)

func newZstdEncoder(entropy zstd.EOption) (*zstd.Encoder, error) {
	return zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderCRC(false),
		zstd.WithWindowSize(1<<20), zstd.WithZeroFrames(true), entropy)
}

// compress returns page compressed, in place of scratch. With light, zstd leaves
// out its entropy coding, which is most of what a page without repeats costs to
// write and to read.
func compress(codec format.CompressionCodec, scratch, page []byte, light bool) ([]byte, error) {
	scratch = resize(scratch, len(page)+len(page)/128+64)
	switch codec {
	case format.Zstd:
		get := zstdEncoder
		if light {
			get = zstdLightEncoder
		}
		encoder, err := get()
		if err != nil {
			return nil, err
		}
		return encoder.EncodeAll(page, scratch[:0]), nil
	case format.Snappy:
		return s2.EncodeSnappy(scratch, page), nil
	case format.Gzip:
		return gzipEncoder.Encode(scratch, page)
	case format.Lz4Raw:
		n, err := lz4.CompressBlock(page, scratch, nil)
		return scratch[:n], err
	default:
		return append(scratch[:0], page...), nil
	}
}

// decompress fills page, which is scratch of the size that its header declares.
func decompress(codec format.CompressionCodec, page, stored []byte) (err error) {
	if len(page) == 0 {
		return nil
	}
	n := len(page)
	switch codec {
	case format.Uncompressed:
		copy(page, stored)
		n = len(stored)
	case format.Snappy:
		if n, err = s2.DecodedLen(stored); err == nil && n == len(page) {
			_, err = s2.Decode(page, stored)
		}
	case format.Zstd:
		n, err = decompressZstd(page, stored)
	case format.Gzip:
		var r io.Reader
		if r, err = gzip.NewReader(bytes.NewReader(stored)); err == nil {
			n, err = io.ReadFull(r, page)
		}
	case format.Brotli:
		n, err = io.ReadFull(brotli.NewReader(bytes.NewReader(stored)), page)
	case format.Lz4:
		// Hadoop frames its blocks; early C++ writers used this code for bare ones.
		if n, err = decompressHadoopLZ4(page, stored); err != nil {
			n, err = lz4.UncompressBlock(stored, page)
		}
	case format.Lz4Raw:
		n, err = lz4.UncompressBlock(stored, page)
	default:
		return deltaerr.UnsupportedFeature.Errorf("pages are compressed with %s; rewrite the file with zstd or snappy", codec)
	}
	if err == nil && n != len(page) {
		err = fmt.Errorf("a page holds %d bytes and declares %d", n, len(page))
	}
	return err
}

func decompressZstd(page, stored []byte) (int, error) {
	decoder, err := zstdDecoder()
	if err != nil {
		return 0, err
	}
	// The padding lets the decoder take its faster, overshooting copies.
	out, err := decoder.DecodeAll(stored, page[:0:len(page)+padding])
	if len(out) > 0 && &out[0] != &page[0] {
		copy(page, out)
	}
	return len(out), err
}

// decompressHadoopLZ4 reads frames that each give their decoded size, and then
// blocks behind their stored sizes.
func decompressHadoopLZ4(page, stored []byte) (int, error) {
	errFrame := errors.New("malformed Hadoop LZ4 frame")
	done, frameEnd := 0, 0
	for len(stored) > 0 {
		if len(stored) < 4 {
			return 0, errFrame
		}
		size := int(binary.BigEndian.Uint32(stored))
		stored = stored[4:]
		if done == frameEnd {
			frameEnd += size
			continue
		}
		if size > len(stored) || frameEnd > len(page) {
			return 0, errFrame
		}
		n, err := lz4.UncompressBlock(stored[:size], page[done:frameEnd])
		if err != nil {
			return 0, err
		}
		done, stored = done+n, stored[size:]
	}
	if done != len(page) {
		return 0, errFrame
	}
	return done, nil
}
