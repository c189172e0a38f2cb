package bloom

import (
	"errors"
	"math"
	"reflect"
	"strings"
	"testing"

	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/schema"
)

var orders = schema.Schema{
	schema.Column("id", long).With("comment", "kept"),
	schema.Column("day", schema.Of(schema.Date)),
	schema.Column("paid", schema.Of(schema.Boolean)),
	schema.Column("buyer", schema.StructOf(schema.Column("e.mail", schema.Of(schema.String)))),
	schema.Column("items", schema.ArrayOf(schema.StructOf(schema.Column("sku", long)))),
}

func TestDefinitionsSurviveTheLog(t *testing.T) {
	s := must(Define(orders, nil, Definition{Path: schema.Path{"BUYER", "E.mail"}, NumItems: 5}, Definition{Path: idPath, NumItems: 9}))
	s = must(Define(s, nil, Definition{Path: idPath, FPP: 1, MaxExpectedFPP: 0.5}))
	text := must(s.JSON())
	if want := `"delta.bloomFilter.enabled":true,"delta.bloomFilter.fpp":1.0,`; !strings.Contains(text, want) {
		t.Errorf("%s lacks %s", text, want)
	}
	s = must(schema.ParseJSON(text))
	want := []Definition{{idPath, 1, 0, 0.5}, {schema.Path{"buyer", "e.mail"}, DefaultFPP, 5, 0}}
	if got := Definitions(s); !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	if got := want[1].DDL("t"); got != "CREATE BLOOMFILTER INDEX ON TABLE t FOR COLUMNS(buyer.`e.mail` OPTIONS (fpp=0.001, numItems=5))" {
		t.Errorf("got %s", got)
	}
	if got := Definitions(must(Undefine(s, schema.Path{"ID"}))); !reflect.DeepEqual(got, want[1:]) {
		t.Errorf("after dropping one: %v", got)
	}
	if got := must(Undefine(s)); !got.Identical(orders) {
		t.Errorf("after dropping all: %v", got)
	}
}

func TestBadDefinitionsAreRefused(t *testing.T) {
	define := func(defs ...Definition) error {
		_, err := Define(orders, []string{"day"}, defs...)
		return err
	}
	on := func(path ...string) Definition { return Definition{Path: path} }
	_, dropUnknown := Undefine(orders, schema.Path{"nope"})
	_, dropUnindexed := Undefine(orders, idPath)
	for i, test := range [][2]error{
		{define(on("idd")), deltaerr.BloomColumnNotFound},
		{define(on()), deltaerr.BloomColumnNotFound},
		{define(on("Day")), deltaerr.BloomPartitionColumn},
		{define(on("paid")), deltaerr.BloomColumnType},
		{define(on("buyer")), deltaerr.BloomColumnType},
		{define(on("items", "element", "sku")), deltaerr.BloomNestedColumn},
		{define(on("id"), on("ID")), deltaerr.BloomColumnRepeated},
		{define(Definition{Path: idPath, FPP: 1.5}), deltaerr.BloomInvalidParameter},
		{define(Definition{Path: idPath, FPP: 1e-9}), deltaerr.BloomInvalidParameter},
		{define(Definition{Path: idPath, FPP: math.NaN()}), deltaerr.BloomInvalidParameter},
		{define(Definition{Path: idPath, NumItems: -1}), deltaerr.BloomInvalidParameter},
		{dropUnknown, deltaerr.BloomDropColumnNotFound},
		{dropUnindexed, deltaerr.BloomNotIndexed},
	} {
		if !errors.Is(test[0], test[1]) {
			t.Errorf("case %d: got %v, want %v", i, test[0], test[1])
		}
	}
}
