// Package delta reads and writes Delta Lake tables.
//
// A [Warehouse] is a folder of named tables, and [OpenTable] opens one by
// location. Everything that yields rows is a [Frame]: a table, a file, a slice
// of structs, Arrow batches or a SQL query. Everything that takes rows takes
// one. A [Session] runs SQL on the same operations.
//
// Each change is one atomic commit, and any number of goroutines and processes,
// Spark's included, may share a table. Errors match the kinds and classes of
// package deltaerr. For S3, GCS and Azure, import storage/cloud for effect.
//
// # Structs
//
// [FromSlice], [Rows] and [Collect] match exported fields to columns by name,
// ignoring case. The fields of an embedded struct count as the outer one's. A
// tag gives another name, and after a comma a SQL type:
//
//	type Order struct {
//		ID     string    `delta:"order_id"`
//		Day    time.Time `delta:"day,date"`
//		Amount string    `delta:"amount,decimal(10,2)"`
//		Note   *string
//		Cache  []byte    `delta:"-"`
//	}
//
// Pointers, slices, maps and the Null types of database/sql carry NULL; reading
// a NULL into anything else is an error. A time.Time is a timestamp, kept to the
// microsecond and read back in UTC. A type with MarshalText and UnmarshalText,
// such as a UUID, is a string. A decimal is a tagged string, float, integer,
// text type (such as shopspring's Decimal) or Arrow decimal128.Num. A variant is
// a tagged string of JSON. A value that does not fit exactly is an error.
package delta
