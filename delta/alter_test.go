package delta_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"testing"

	"github.com/deltastore/deltastore/delta"
	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/storage"
)

func ExampleWarehouse_CreateTable() {
	ctx := context.Background()
	wh, err := delta.OpenWarehouse(ctx, "warehouse", delta.WithStorage(new(storage.Memory).Open))
	if err != nil {
		log.Fatal(err)
	}

	parcels, err := wh.CreateTable(ctx, "parcels", delta.CreateOptions{
		Columns: `id bigint GENERATED ALWAYS AS IDENTITY,
			grams int NOT NULL,
			heavy boolean GENERATED ALWAYS AS (grams > 2000),
			status varchar(10) DEFAULT 'new'`,
		Constraints: map[string]string{"weighed": "grams > 0"},
	})
	if err != nil {
		log.Fatal(err)
	}

	type weight struct{ Grams int }
	if _, err := parcels.Append(ctx, delta.FromSlice([]weight{{350}, {4200}})); err != nil {
		log.Fatal(err)
	}
	_, err = parcels.Append(ctx, delta.FromSlice([]weight{{-1}}))
	fmt.Println(err)

	type parcel struct {
		ID, Grams int
		Heavy     bool
		Status    string
	}
	fmt.Println(delta.Collect[parcel](ctx, parcels.Read()))
	// Output:
	// [DELTA_VIOLATE_CONSTRAINT_WITH_VALUES] CHECK constraint weighed (grams > 0) is violated by a row with grams = -1; set BadRows to set such rows aside (SQLSTATE 23001)
	// [{1 350 false new} {2 4200 true new}] <nil>
}

func ExampleTable_Alter() {
	ctx := context.Background()
	parcels, err := delta.CreateTable(ctx, "parcels", delta.CreateOptions{Columns: "id int, grams int, note string"}, delta.WithStorage(new(storage.Memory).Open))
	if err != nil {
		log.Fatal(err)
	}

	commit, err := parcels.Alter(ctx,
		delta.SetProperties(map[string]string{"delta.columnMapping.mode": "name", "delta.enableTypeWidening": "true"}),
		delta.WidenColumn("id", "bigint"),
		delta.RenameColumn("grams", "weight"),
		delta.DropColumn("note"),
		delta.AddColumn("address", "struct<city:string>"),
		delta.AddColumn("address.zip", "string"),
		delta.AddConstraint("weighed", "weight > 0"),
	)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(commit.Version)
	fmt.Println(parcels.Schema(ctx))
	// Output:
	// 1
	// id bigint, weight int, address struct<city:string,zip:string> <nil>
}

func ExampleTable_Stage() {
	ctx := context.Background()
	table, err := delta.CreateTable(ctx, "readings", delta.CreateOptions{Columns: "sensor int, value double"}, delta.WithStorage(new(storage.Memory).Open))
	if err != nil {
		log.Fatal(err)
	}
	type reading struct {
		Sensor int
		Value  float64
	}

	var messages [][]byte
	for _, rows := range [][]reading{{{1, 0.5}, {2, 0.7}}, {{3, 0.1}}} {
		// On each worker:
		staged, err := table.Stage(ctx, delta.FromSlice(rows))
		if err != nil {
			log.Fatal(err)
		}
		message, err := json.Marshal(staged)
		if err != nil {
			log.Fatal(err)
		}
		messages = append(messages, message)
	}

	// On the committer:
	all := make([]delta.Staged, len(messages))
	for i, message := range messages {
		if err := json.Unmarshal(message, &all[i]); err != nil {
			log.Fatal(err)
		}
	}
	result, err := table.CommitStaged(ctx, all, delta.CommitStagedOptions{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Version, result.Files, result.Rows)
	// Output: 1 2 3
}

func TestAlterations(t *testing.T) {
	ctx := t.Context()
	opts := delta.CreateOptions{Columns: "a int, b varchar(1)", Constraints: map[string]string{"never": "false"}, Properties: map[string]string{"owner": "me"}}
	table, err := delta.CreateTable(ctx, t.TempDir(), opts)
	if err != nil {
		t.Fatal(err)
	}
	for _, bad := range []delta.Alteration{{}, delta.AddColumn("c", "int, d int"), delta.AddColumn("", "int"), delta.ClusterBy("`a"), delta.AddConstraint("c", "a > 0) OR (true")} {
		if _, err := table.Alter(ctx, delta.SetComment("lost"), bad); !errors.Is(err, deltaerr.ErrInvalid) {
			t.Errorf("%+v gave %v", bad, err)
		}
	}
	commit, err := table.Alter(ctx, delta.DropConstraint("never"), delta.UnsetProperties("owner", "other"), delta.SetComment("kept"), delta.ClusterBy("a"),
		delta.CommentColumn("a", "key"), delta.SetNullable("a", false), delta.SetDefault("a", "7"), delta.WidenColumn("b", "varchar(2)"))
	if err != nil || commit.Version != 1 {
		t.Fatal(commit, err)
	}
	type text struct{ B string }
	if _, err := table.Append(ctx, delta.FromSlice([]text{{"abc"}})); !errors.Is(err, deltaerr.StringTooLong) {
		t.Errorf("three characters gave %v", err)
	}
	if _, err := table.Append(ctx, delta.FromSlice([]text{{"ab"}})); err != nil {
		t.Fatal(err)
	}
	s, err := table.Schema(ctx)
	if err != nil {
		t.Fatal(err)
	}
	n, err := table.Read().Where("a = 7").Count(ctx)
	if got, want := fmt.Sprint(s, "; ", s[0].Text("comment"), "; ", n, err), "a int NOT NULL, b string; key; 1 <nil>"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
