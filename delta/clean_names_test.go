package delta_test

import (
	"context"
	"fmt"
	"log"
	"strings"
	"testing"

	"github.com/deltastore/deltastore/delta"
	"github.com/deltastore/deltastore/deltaerr"
	tt "github.com/deltastore/deltastore/internal/tabletest"
	"github.com/deltastore/deltastore/restore"
)

func ExampleFrame_CleanNames() {
	file := strings.NewReader("Order Date,customerID,Tax %\n2024-03-01,7,19\n")
	columns, err := delta.ReadFiles(delta.FileOptions{Stdin: file}, "-").CleanNames().Columns(context.Background())
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(columns)
	// Output: [order_date customer_id tax_percent]
}

func TestCleanNamesAfterOtherStepsKeepsTheText(t *testing.T) {
	ctx := t.Context()
	wh := tt.Must(delta.OpenWarehouse(ctx, t.TempDir()))(t)
	s := sqlTest{T: t, Session: wh.Session()}
	s.want("create table t (zip_code string, ship_to struct<unit_price: string>, items array<struct<item_no: string>>); select count(*) from t", "0")
	table := tt.Must(wh.Table(ctx, "t"))(t)
	read := func() *delta.Frame {
		const text = `{"Zip Code": 1.10, "shipTo": {"Unit Price": 2.20}, "Items": [{"itemNo": 3.30}]}`
		return delta.ReadFiles(delta.FileOptions{Stdin: strings.NewReader(text), Format: "json"}, "-")
	}
	for _, rows := range []*delta.Frame{
		read().CleanNames(),
		read().With(delta.WithMemoryLimit(1 << 30)).CleanNames(),
		read().Select("*").CleanNames(),
		read().Where("`Zip Code` > 1").CleanNames(),
		read().Limit(5).CleanNames().Where("ship_to.unit_price > 1"),
	} {
		tt.Must(table.Append(ctx, rows))(t)
	}
	s.want("select zip_code, ship_to.unit_price, items[0].item_no, count(*) from t group by all", `"1.10", "2.20", "3.30", 5`)
}

func TestCleanNamesOfGoValues(t *testing.T) {
	type address struct{ ZipCode string }
	type order struct {
		OrderID int64 `delta:"Order #"`
		ShipTo  address
	}
	ctx := t.Context()
	table := tt.Must(tt.Must(delta.OpenWarehouse(ctx, t.TempDir()))(t).Destination(ctx, "t"))(t)
	for _, zip := range []string{"a", "b"} {
		rows := delta.FromSlice([]order{{1, address{zip}}})
		tt.Must(table.Upsert(ctx, rows, delta.UpsertOptions{On: []string{"Order #"}, Create: true, CleanNames: true}))(t)
	}
	tt.Same(t, "schema", tt.Must(table.Read().Schema(ctx))(t).String(), "order_number bigint, ship_to struct<zip_code:string>")
	tt.Same(t, "rows", tt.Must(delta.Collect[address](ctx, table.Read().Select("ship_to.zip_code AS ZipCode")))(t), []address{{"b"}})
	tt.WantError(t, delta.FromSlice([]order{}).WithColumn("ship to", "1").CleanNames().Err(), deltaerr.DuplicateColumns, "ShipTo and `ship to`")
}

func TestRestoreNamesUndoneTxns(t *testing.T) {
	ctx := t.Context()
	table := overwrittenBalances(ctx)
	opts := delta.WriteOptions{Mode: delta.Append}
	opts.Txn = delta.Txn{App: "loader", Version: 4}
	tt.Must(table.Write(ctx, delta.FromSlice([]balance{{"cy", 1}}), opts))(t)
	restored := tt.Must(table.Restore(ctx, delta.AtVersion(1)))(t)
	tt.Same(t, "undone", restored.Undone(), []restore.UndoneTxn{{App: "loader", Recorded: 4, Kept: -1}})
}
