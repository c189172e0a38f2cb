package delta_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"strings"

	"github.com/deltastore/deltastore/delta"
)

func ExampleReadFiles() {
	ctx := context.Background()
	export := strings.NewReader("zip;day;price\n1067;03/04/2024;1.234,5\n")

	rows := delta.ReadFiles(delta.FileOptions{Stdin: export, DateFormat: "dd/MM/yyyy", Schema: "zip string"}, "-")
	columns, err := rows.Schema(ctx)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(columns)
	if err := rows.Export(ctx, os.Stdout, delta.ExportOptions{Format: "jsonl"}); err != nil {
		log.Fatal(err)
	}
	// Output:
	// zip string, day date, price double
	// {"zip":"1067","day":"2024-04-03","price":1234.5}
}

func ExampleFrame_ExportFile() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)

	unpaid := delta.ReadCSV("../testdata/orders.csv").Where("NOT paid")
	if err := unpaid.ExportFile(ctx, dir+"/unpaid.jsonl.gz", delta.ExportOptions{}); err != nil {
		log.Fatal(err)
	}
	fmt.Println(delta.ReadJSON(dir).Count(ctx))
	// Output: 4 <nil>
}
