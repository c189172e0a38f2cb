package fileformat

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/deltastore/deltastore/internal/badrows"
	"github.com/deltastore/deltastore/internal/env"
	"github.com/deltastore/deltastore/internal/filemeta"
	"github.com/deltastore/deltastore/schema"
)

// sifted returns the text of each record, good or bad, by its line.
func sifted(t *testing.T, text string, options Options) (records map[int64]string, err error) {
	e := env.New()
	collector, err := badrows.NewCollector(e, badrows.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer collector.Close()
	options.BadRows = &BadRows{Collector: collector}
	options.Stdin = &Stream{Reader: strings.NewReader(text)}
	src, err := Open(t.Context(), e, nil, []string{"-"}, options)
	if err != nil {
		return nil, err
	}
	records = map[int64]string{}
	add := func(line int64, text string) {
		if _, isThere := records[line]; isThere {
			t.Errorf("line %d comes twice", line)
		}
		records[line] = text
	}
	wide := src.WithMetadata()
	for b, err := range wide.Read(t.Context(), []int{0, slices.IndexFunc(wide.Schema(), filemeta.IsRecord)}) {
		if err != nil {
			return nil, err
		}
		for i := range int(b.NumRows()) {
			r := badrows.RecordAt(b.Column(1), i)
			add(r.Line, string(r.Text))
		}
	}
	finished, err := collector.Finish(t.Context(), "")
	if err != nil {
		return nil, err
	}
	for b, err := range finished.Batches() {
		if err != nil {
			return nil, err
		}
		for i := range int(b.NumRows()) {
			add(b.Column(1).(*array.Int64).Value(i), strings.ReplaceAll(b.Column(2).ValueStr(i), `\xFF`, "\xff"))
		}
	}
	return records, nil
}

func TestCorruptedTextIsAllAccountedForInChunksOfAnySize(t *testing.T) {
	types, err := schema.Parse("id int, qty int")
	if err != nil {
		t.Fatal(err)
	}
	const seeds = 300
	read := 0
	for seed := range uint64(seeds) {
		random := rand.New(rand.NewPCG(seed, 0))
		options := Options{Format: "csv", Types: types, Delimiter: ",", HeaderLine: 1}
		header, forms := "id,name,qty\n", []string{`%d,ab,1`, `%d,"a, b",2`, `%d,"a ""b""",3`, "%d,\"a\nb\",4"}
		if seed%2 == 1 {
			options = Options{Format: "json", Types: types}
			header, forms = "", []string{`{"id":%d,"qty":1}`, `{"id":%d,"tags":[{"a":"\n"},{"b":2}],"qty":2}`}
		}
		text := header
		for id := range 40 {
			record := fmt.Sprintf(forms[random.IntN(len(forms))], id+10)
			if at := 1 + random.IntN(len(record)-1); random.IntN(6) == 0 {
				stray := []string{"", `"`, ",", "x", "}", "[", "\xff"}[random.IntN(7)]
				record = record[:at] + stray + record[min(at+random.IntN(4), len(record)):]
			}
			text += record + "\n"
		}

		var first map[int64]string
		for _, options.chunkBytes = range []int{0, 40, 150} {
			records, err := sifted(t, text, options)
			if err != nil {
				if badrows.IsFault(err) {
					t.Errorf("seed %d: %v", seed, err)
				}
				break // Two stray quotes can make a file ambiguous.
			}
			read++
			joined := header
			for line := int64(strings.Count(header, "\n") + 1); len(joined) < len(text); line = int64(strings.Count(joined, "\n") + 1) {
				joined += records[line] + "\n"
			}
			// A comma may follow a record of JSON, and a row of only commas is blank.
			if tidy := strings.NewReplacer(",\n", "\n"); tidy.Replace(joined) != tidy.Replace(text) {
				t.Fatalf("seed %d, chunks of %d:\n%s\nis read as\n%s", seed, options.chunkBytes, text, joined)
			}
			if first == nil {
				first = records
			} else if fmt.Sprint(first) != fmt.Sprint(records) {
				t.Fatalf("seed %d: chunks of %d give other records", seed, options.chunkBytes)
			}
		}
	}
	if read < 2*seeds {
		t.Errorf("only %d readings succeeded", read)
	}
}

func TestWholeObjectOfSeveralLinesIsOneRecordAmongLines(t *testing.T) {
	records := []string{
		`{"id":1}`, `{"id":2,"tags":[`, `{"id":3}`, "{\n  \"id\": 4,\n  \"tags\": [\n    {\"id\": 40}\n  ]\n}",
		`{"id":5}`, "{\"id\":6,\"a\":{\"b\":1}\n}", `{"id":7}`, `{"id":8}`,
	}
	want := map[int64]string{}
	line := 1
	for _, record := range records {
		want[int64(line)] = record
		line += 1 + strings.Count(record, "\n")
	}
	for size := 60; size < 140; size++ {
		got, err := sifted(t, strings.Join(records, "\n"), Options{Format: "json", chunkBytes: size})
		if err != nil || fmt.Sprint(got) != fmt.Sprint(want) {
			t.Fatalf("chunks of %d: %v, %v", size, got, err)
		}
	}
}
