package bloom_test

import (
	"fmt"
	"log"

	"github.com/deltastore/deltastore/bloom"
	"github.com/deltastore/deltastore/schema"
)

func Example() {
	orders := schema.Schema{schema.Column("order_id", schema.Of(schema.String))}
	orders, err := bloom.Define(orders, nil, bloom.Definition{Path: schema.Path{"order_id"}, FPP: 0.01})
	if err != nil {
		log.Fatal(err)
	}
	for _, index := range bloom.Definitions(orders) {
		fmt.Println(index.DDL("silver.orders"))
	}
	// Output: CREATE BLOOMFILTER INDEX ON TABLE silver.orders FOR COLUMNS(order_id OPTIONS (fpp=0.01))
}
