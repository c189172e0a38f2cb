package fileformat

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/internal/fileformat/raw"
	"github.com/deltastore/deltastore/internal/fileformat/sniff"
)

// A textFile is a CSV or JSON file, and what the survey found out about it.
type textFile struct {
	*input
	settings *settings
	// escapings are the one in use and those left to try. furthestFault is the
	// last in the file of the faults that ruled out the others.
	escapings     []raw.Escaping
	furthestFault *raw.Fault
	lastEscaping  *lastEscaping
	findings
	readings readings
}

// findings are what one survey of a file found.
type findings struct {
	layout *sniff.Layout
	// sampled tells that the survey stopped before the end.
	sampled bool
	// isArray tells that a JSON file has an outer array.
	isArray bool
	// hasRecords tells that the survey met a row.
	hasRecords bool
	surveyed   *column
	// inDoubt are the surveyed columns that cannot be read as their type.
	inDoubt []*column

	// The rest are found only if bad records are gathered.
	isJSONLines, hasBadRecords bool
	// unitsRow is the fault of a first row that may not be data.
	unitsRow *raw.Fault
	misfits  misfits
	// returnsToLast tells that the escaping which was given up has proved the better.
	returnsToLast bool
}

// openText returns the input as UTF-8, and a function that closes it.
func (f *textFile) openText(ctx context.Context) (io.Reader, func(), error) {
	file, err := f.open(ctx)
	if err != nil {
		return nil, nil, err
	}
	stored := bufio.NewReaderSize(io.NewSectionReader(file, 0, f.size), int(min(f.requestBytes(), f.size)))
	text, err := decompress(stored, sniff.CompressionOf(f.name))
	if err != nil {
		file.Close()
		return nil, nil, f.readError(err)
	}
	done := func() {
		text.Close()
		file.Close()
	}
	decoded, err := sniff.Decode(text, f.settings.Encoding)
	if err != nil {
		done()
		return nil, nil, f.readError(err)
	}
	return f.inScannedForm(decoded), done, nil
}

// inScannedForm returns text in a form that the scanners read, with the same lines.
func (f *textFile) inScannedForm(text io.Reader) io.Reader {
	switch s := f.settings; {
	case f.format == sniff.CSV && s.spelling != nil:
		own := *s.spelling
		own.delimiter = cmp.Or(own.delimiter, string(f.exactFormat().UsualDelimiter()))
		return own.respell(text, f.escapings[0], s.maxRecordBytes)
	case f.format == sniff.JSON && s.Malformed != Fail && !s.Multiline:
		return mendJSONLines(text, s)
	}
	return text
}

func decompress(r io.Reader, compression sniff.Compression) (io.ReadCloser, error) {
	switch compression {
	case sniff.Gzip:
		return gzip.NewReader(r)
	case sniff.Zstd:
		z, err := zstd.NewReader(r, zstd.WithDecoderConcurrency(1))
		if err != nil {
			return nil, err
		}
		return z.IOReadCloser(), nil
	}
	return io.NopCloser(r), nil
}

func (f *textFile) readError(err error) error {
	if _, ok := errors.AsType[*raw.Fault](err); ok || errors.Is(err, deltaerr.FileInFlux) {
		return err
	}
	if sniff.IsCompressed(f.name) && !errors.Is(err, context.Canceled) {
		return deltaerr.CorruptFile.Errorf("cannot decompress %s: %w", f.name, err)
	}
	return fmt.Errorf("reading %s: %w", f.name, err)
}

// head returns the whole lines among the file's first bytes.
func (f *textFile) head(ctx context.Context) (*raw.Chunk, error) {
	r, done, err := f.openText(ctx)
	if err != nil {
		return nil, err
	}
	defer done()
	sample := bytes.NewBuffer(make([]byte, 0, min(f.size, sniff.SampleBytes)+bytes.MinRead))
	if _, err := sample.ReadFrom(io.LimitReader(r, sniff.SampleBytes)); err != nil {
		return nil, f.readError(err)
	}
	text := sample.Bytes()
	if len(text) == sniff.SampleBytes {
		text = text[:raw.LastLineEnd(text)]
		if len(bytes.TrimSpace(text)) == 0 {
			return nil, raw.Faultf(deltaerr.LimitExceeded, 0, "no header ends within the first %d MiB; is this CSV?", sniff.SampleBytes>>20)
		}
	}
	c := raw.NewChunk(text, 0)
	if f.bad != nil {
		return c, nil
	}
	return c, sniff.CheckEncoding(c, f.name)
}

// lines returns the line of each offset, in ascending order, by reading the
// file again.
func (f *textFile) lines(ctx context.Context, offsets ...int64) ([]int64, error) {
	r, done, err := f.openText(ctx)
	if err != nil {
		return nil, err
	}
	defer done()
	counter := lineCounter{line: 1}
	lines := make([]int64, len(offsets))
	var at int64
	for i, offset := range offsets {
		if offset > at {
			if _, err := io.CopyN(&counter, r, offset-at); err != nil {
				return nil, f.readError(err)
			}
			at = offset
		}
		lines[i] = counter.line
	}
	return lines, nil
}

// A lineCounter counts CR, LF and CR LF as one line end each, also across writes.
type lineCounter struct {
	line    int64
	afterCR bool
}

func (c *lineCounter) Write(b []byte) (int, error) {
	c.line += int64(bytes.Count(b, []byte("\n")))
	if returns := bytes.Count(b, []byte("\r")); returns > 0 {
		c.line += int64(returns - bytes.Count(b, []byte("\r\n")))
	}
	if len(b) == 0 {
		return 0, nil
	}
	if c.afterCR && bytes.HasPrefix(b, []byte("\n")) {
		c.line--
	}
	c.afterCR = bytes.HasSuffix(b, []byte("\r"))
	return len(b), nil
}

// locate turns a fault into an error that names the file and the line.
func (f *textFile) locate(ctx context.Context, err error) error {
	fault, ok := errors.AsType[*raw.Fault](err)
	if !ok {
		return err
	}
	if f.open == nil {
		return f.settings.reword(fault.In(f.name + ", ")) // Names of folders have no lines.
	}
	lines, err := f.lines(ctx, fault.Offset)
	if err != nil {
		return f.settings.reword(fault.In(f.name + ": "))
	}
	return f.settings.reword(fault.In(f.placeOf(lines[0]) + ": "))
}
