//go:build cloud

// Package cloud tests the cloud stores against real servers on loopback:
//
//	interop/cloud/servers.sh s3,gs,az go test -tags cloud ./interop/cloud
package cloud

import (
	"crypto/rand"
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/bloberror"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"

	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/storage"
	_ "github.com/deltastore/deltastore/storage/cloud"
	"github.com/deltastore/deltastore/storage/storagetest"
)

const azureVariable = "AZURE_STORAGE_CONNECTION_STRING"

// eachCloud runs test with a fresh folder on each server.
func eachCloud(t *testing.T, test func(t *testing.T, root string)) {
	for scheme, variable := range map[string]string{"s3": "AWS_ENDPOINT_URL", "gs": "STORAGE_EMULATOR_HOST", "az": azureVariable} {
		t.Run(scheme, func(t *testing.T) {
			if !strings.Contains(os.Getenv(variable), "127.0.0.1:") {
				t.Fatalf("%s names no server on loopback; run the tests through servers.sh", variable)
			}
			if scheme == "az" {
				createContainer(t)
			}
			test(t, scheme+"://test/"+rand.Text())
		})
	}
}

func createContainer(t *testing.T) {
	client, err := container.NewClientFromConnectionString(os.Getenv(azureVariable), "test", nil)
	must(t, err)
	if _, err := client.Create(t.Context(), nil); !bloberror.HasCode(err, bloberror.ContainerAlreadyExists) {
		must(t, err)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestSuite(t *testing.T) {
	eachCloud(t, func(t *testing.T, root string) { storagetest.RunSuite(t, storage.Open, root) })
}

func TestOtherSchemesReachTheSameFiles(t *testing.T) {
	eachCloud(t, func(t *testing.T, root string) {
		store, err := storage.Open(t.Context(), root)
		must(t, err)
		must(t, storage.Put(t.Context(), store, "file", []byte("same")))
		alias := strings.NewReplacer("s3://", "s3a://", "gs://", "GS://", "az://test", "abfss://test@deltastore.dfs.core.windows.net").Replace(root)
		store, err = storage.Open(t.Context(), alias)
		must(t, err)
		if data, err := store.Get(t.Context(), "file"); string(data) != "same" {
			t.Errorf("through %s: %q, %v", alias, data, err)
		}
	})
}

func TestMissingBucketIsNotAnEmptyFolder(t *testing.T) {
	eachCloud(t, func(t *testing.T, root string) {
		store, err := storage.Open(t.Context(), strings.Replace(root, "://test", "://absent", 1))
		must(t, err)
		if _, err := storage.Collect(store.List(t.Context(), storage.ListOptions{})); !errors.Is(err, deltaerr.PathNotFound) {
			t.Errorf("got %v", err)
		}
	})
}
