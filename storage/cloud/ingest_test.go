package cloud

import (
	"errors"
	"testing"
	"time"

	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/ingest"
	"github.com/deltastore/deltastore/ingest/folder"
)

func TestIngestingAPrefix(t *testing.T) {
	for root, alias := range map[string]string{"s3://bucket": "s3a://bucket", "gs://bucket": "gs://bucket", "az://bucket": "abfs://bucket@account.dfs.core.windows.net"} {
		t.Run(root[:2], func(t *testing.T) {
			m := newMock()
			w := openWarehouse(t, newServer(t, m), root+"/warehouse")
			table, err := w.Destination(t.Context(), "t")
			must(t, err)
			clock := time.Date(2024, 3, 1, 0, 0, 0, 250e6, time.UTC)
			put := func(name, text string) {
				clock = clock.Add(time.Minute)
				m.set("bucket/in/"+name, mockObject{data: []byte(text), modified: clock})
			}
			run := func(location string) error {
				_, err := ingest.Run(t.Context(), table, folder.New(location, folder.Options{}), ingest.Options{})
				return err
			}
			must(t, run(root+"/in"))
			put("m.csv", "id\n1\n")
			put("sub/n 1%.csv", "id\n2\n")
			must(t, run(root+"/in"))
			put("m.csv", "id\n1\n")
			put("a.csv", "id\n3\n")
			must(t, run(root+"/in/*.csv"))
			must(t, run(alias+"/in/"))
			must(t, run(root))
			clock = clock.Add(-2 * time.Minute) // The same size and time.
			put("m.csv", "id\n4\n")
			if err := run(root + "/in"); !errors.Is(err, deltaerr.FileChanged) {
				t.Errorf("a replaced object gave %v", err)
			}
			w.wantIDs("t", 1, 2, 3)
		})
	}
}
