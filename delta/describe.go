package delta

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/deltastore/deltastore/schema"
)

// A Detail describes a table's newest version. The tagged fields are the columns
// of Spark's DESCRIBE DETAIL.
type Detail struct {
	Format            string            `delta:"format"`
	ID                string            `delta:"id"`
	Name              string            `delta:"name"`
	Description       string            `delta:"description"`
	Location          string            `delta:"location"`
	CreatedAt         time.Time         `delta:"createdAt"`
	LastModified      time.Time         `delta:"lastModified"`
	PartitionColumns  []string          `delta:"partitionColumns"`
	ClusteringColumns []string          `delta:"clusteringColumns"`
	NumFiles          int64             `delta:"numFiles"`
	SizeInBytes       int64             `delta:"sizeInBytes"`
	Properties        map[string]string `delta:"properties"`
	MinReaderVersion  int32             `delta:"minReaderVersion"`
	MinWriterVersion  int32             `delta:"minWriterVersion"`
	TableFeatures     []string          `delta:"tableFeatures"`

	Version int64         `delta:"-"`
	Schema  schema.Schema `delta:"-"`
	// NumRows is -1 if some file has no statistics. DeletedRows counts those
	// that deletion vectors hide.
	NumRows, DeletedRows int64 `delta:"-"`
	// FileSizes holds the size of each data file.
	FileSizes []int64 `delta:"-"`
}

// Frame returns the detail as one row.
func (d Detail) Frame() *Frame { return rowFrame(d) }

// Describe returns the table's detail, from its log alone.
func (t *Table) Describe(ctx context.Context) (Detail, error) {
	snap, err := t.log.Latest(ctx)
	if err != nil {
		return Detail{}, err
	}
	files, err := snap.Files(ctx)
	if err != nil {
		return Detail{}, err
	}
	modified, err := snap.Timestamp(ctx)
	if err != nil {
		return Detail{}, err
	}
	m, protocol := snap.Metadata(), snap.Protocol()
	d := Detail{
		Format: "delta", ID: m.ID, Name: cmp.Or(t.name, m.Name), Description: m.Description, Location: t.Location(),
		CreatedAt: time.UnixMilli(m.CreatedTime).UTC(), LastModified: modified,
		PartitionColumns: append([]string{}, snap.PartitionColumns()...), ClusteringColumns: pathTexts(snap.Layout().ClusteringColumns),
		NumFiles: int64(files.Len()), SizeInBytes: files.TotalSize(), Properties: map[string]string{},
		MinReaderVersion: int32(protocol.MinReaderVersion), MinWriterVersion: int32(protocol.MinWriterVersion), TableFeatures: []string{},
		Version: snap.Version(), Schema: snap.Schema(), FileSizes: make([]int64, files.Len()),
	}
	maps.Copy(d.Properties, m.Configuration)
	for _, feature := range protocol.Features() {
		d.TableFeatures = append(d.TableFeatures, string(feature))
	}
	slices.Sort(d.TableFeatures)
	counted := true
	for i := range files.Len() {
		rows, ok := files.NumRecords(i)
		d.FileSizes[i], d.NumRows, counted = files.Size(i), d.NumRows+rows, counted && ok
		if vector := files.DeletionVector(i); vector != nil {
			d.DeletedRows += vector.Cardinality
		}
	}
	if d.NumRows -= d.DeletedRows; !counted {
		d.NumRows = -1
	}
	return d, nil
}

func pathTexts(paths []schema.Path) []string {
	texts := make([]string, len(paths))
	for i, path := range paths {
		texts[i] = path.String()
	}
	return texts
}
