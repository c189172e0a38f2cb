package fileformat

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/deltastore/deltastore/internal/batch"
	"github.com/deltastore/deltastore/internal/env"
)

func TestMessagesHaveTheTablesColumnsAndTheirOwnPlaces(t *testing.T) {
	table := ddl(t, "id int, s struct<x: int, y: int>, note string, made int DEFAULT 1")
	place := func(line int64) string { return fmt.Sprint("offset ", 10*line) }
	messages := &Messages{Name: "topic", Text: []byte("{\"id\":1,\"s\":{\"x\":1}}\n{\"id\":\"two\"}\n"), Place: place, Told: new(sync.Map)}
	options := Options{Messages: messages, Schema: ddl(t, "later date"), Table: table, Types: table}
	src, err := Open(t.Context(), env.New(), nil, []string{"topic"}, options)
	if err != nil {
		t.Fatal(err)
	}
	if got := src.Schema(); strings.Join(got.Names(), " ") != "id s later note" || len(got[1].Type.Fields) != 2 {
		t.Errorf("got the columns %s", got)
	}
	if _, err := batch.Collect(readAll(src).Batches); err == nil || !strings.Contains(err.Error(), "offset 20: column id") {
		t.Errorf("got the error %v", err)
	}
}
