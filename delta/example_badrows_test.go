package delta_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"strings"

	"github.com/deltastore/deltastore/delta"
)

func ExampleWriteOptions_badRows() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "warehouse")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	warehouse, err := delta.OpenWarehouse(ctx, dir)
	if err != nil {
		log.Fatal(err)
	}
	orders, err := warehouse.Destination(ctx, "orders")
	if err != nil {
		log.Fatal(err)
	}
	rejects, err := warehouse.Destination(ctx, "rejects")
	if err != nil {
		log.Fatal(err)
	}

	file := strings.NewReader("id,quantity\n1,5\n2,many\n3,8\n")
	rows := delta.ReadFiles(delta.FileOptions{Stdin: file, Schema: "quantity int"}, "-")
	result, err := orders.Write(ctx, rows, delta.WriteOptions{BadRows: rejects})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Rows, "written,", result.BadRows, "set aside")
	// Output: 2 written, 1 set aside
}
