package sql

import (
	"time"

	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/internal/expr"
	"github.com/deltastore/deltastore/schema"
)

// A Statement is one statement of a script.
type Statement struct {
	// Node is a *Query or a pointer to one of the types in this file.
	Node any
	Pos  deltaerr.Position
	// With is the WITH clause before an UPDATE, DELETE or MERGE.
	With []NamedQuery
}

// Explain is EXPLAIN of a query.
type Explain struct {
	Query              *Query
	Formatted, Analyze bool
}

// Set is SET key = value. SET TIME ZONE sets spark.sql.session.timeZone.
type Set struct {
	Key, Value string
}

// CreateDatabase is CREATE DATABASE or CREATE SCHEMA.
type CreateDatabase struct {
	Name        string
	IfNotExists bool
}

// DropDatabase is DROP DATABASE or DROP SCHEMA.
type DropDatabase struct {
	Name              string
	IfExists, Cascade bool
}

// Use is USE.
type Use struct {
	Database string
}

// ShowDatabases is SHOW DATABASES. Like is "" or a pattern with * and |.
type ShowDatabases struct {
	Like string
}

// ShowTables is SHOW TABLES.
type ShowTables struct {
	Database, Like string
}

// ShowProperties is SHOW TBLPROPERTIES, of one Key if that is set.
type ShowProperties struct {
	Table *TableRef
	Key   string
}

// ShowColumns is SHOW COLUMNS.
type ShowColumns struct {
	Table *TableRef
}

// ShowPartitions is SHOW PARTITIONS.
type ShowPartitions struct {
	Table *TableRef
}

// ShowCreateTable is SHOW CREATE TABLE.
type ShowCreateTable struct {
	Table *TableRef
}

// Describe is DESCRIBE of a table or view.
type Describe struct {
	Table    *TableRef
	Extended bool
}

// DescribeDetail is DESCRIBE DETAIL.
type DescribeDetail struct {
	Table *TableRef
}

// DescribeHistory is DESCRIBE HISTORY. A Limit of 0 is none.
type DescribeHistory struct {
	Table *TableRef
	Limit int
}

// CreateTable is CREATE TABLE or REPLACE TABLE.
type CreateTable struct {
	Table *TableRef
	// Replace allows the table to exist, and MustExist demands it.
	IfNotExists, Replace, MustExist bool
	// Columns carry comments, defaults, generation expressions and identities as
	// the field metadata of the protocol.
	Columns     schema.Schema
	PartitionBy []string
	ClusterBy   []schema.Path
	Location    string
	Comment     string
	// Properties hold CHECK constraints too, as the log does.
	Properties map[string]string
	Query      *Query
}

// DropTable is DROP TABLE.
type DropTable struct {
	Table    *TableRef
	IfExists bool
}

// CreateView is CREATE TEMP VIEW.
type CreateView struct {
	NamedQuery
	Replace bool
}

// DropView is DROP VIEW.
type DropView struct {
	Name     string
	IfExists bool
}

// Insert is INSERT INTO or INSERT OVERWRITE.
type Insert struct {
	Table                     *TableRef
	Overwrite, ByName, Evolve bool
	// Partition is the PARTITION clause. A dynamic column has no Value.
	Partition    []Assignment
	Columns      []string
	ReplaceWhere *expr.Expr
	Query        *Query
}

// An Assignment gives a column or nested field a value.
type Assignment struct {
	Path  schema.Path
	Value *expr.Expr
}

// Update is UPDATE.
type Update struct {
	Table *TableRef
	Set   []Assignment
	Where *expr.Expr
}

// Delete is DELETE.
type Delete struct {
	Table *TableRef
	Where *expr.Expr
}

// Truncate is TRUNCATE TABLE.
type Truncate struct {
	Table *TableRef
}

// Merge is MERGE.
type Merge struct {
	Table   *TableRef
	Source  Relation
	On      *expr.Expr
	Clauses []MergeClause
	Evolve  bool
}

// When says to which rows a MergeClause applies.
type When int

// The kinds of clause, in the order that SQL wants them.
const (
	Matched When = iota
	NotMatched
	NotMatchedBySource
)

// A MergeClause deletes, or else updates or inserts as its kind implies.
type MergeClause struct {
	When         When
	Condition    *expr.Expr
	Delete, Star bool
	Set          []Assignment
}

// AlterTable is ALTER TABLE.
type AlterTable struct {
	Table *TableRef
	// Changes hold *AddColumn, *RenameColumn, *DropColumn, *AlterColumn,
	// *AddConstraint, *DropConstraint, *SetProperties, *UnsetProperties,
	// *SetComment and *ClusterBy.
	Changes []any
}

// A Placement is FIRST or AFTER a sibling; the zero value is neither.
type Placement struct {
	First bool
	After string
}

// AddColumn adds Field to the struct at Parent, or to the table.
type AddColumn struct {
	Parent schema.Path
	Field  schema.Field
	Placement
}

// RenameColumn renames a column or nested field.
type RenameColumn struct {
	Path schema.Path
	To   string
}

// DropColumn drops a column or nested field.
type DropColumn struct {
	Path     schema.Path
	IfExists bool
}

// AlterColumn changes what is not nil. An empty Default drops the default.
type AlterColumn struct {
	Path schema.Path
	Type *schema.Type
	// Declared is Type as typed if it holds a char or varchar, else "".
	Declared         string
	Comment, Default *string
	Nullable         *bool
	Placement
}

// AddConstraint adds a CHECK constraint, given as SQL.
type AddConstraint struct {
	Name, Check string
}

// DropConstraint drops a CHECK constraint.
type DropConstraint struct {
	Name     string
	IfExists bool
}

// SetProperties sets table properties.
type SetProperties struct {
	Properties map[string]string
}

// UnsetProperties removes table properties.
type UnsetProperties struct {
	Keys     []string
	IfExists bool
}

// SetComment is COMMENT ON TABLE.
type SetComment struct {
	Comment string
}

// ClusterBy sets the clustering columns, or clears them.
type ClusterBy struct {
	Columns []schema.Path
}

// Restore is RESTORE to the Version or Timestamp of Table.
type Restore struct {
	Table *TableRef
}

// CreateBloomIndex is CREATE BLOOMFILTER INDEX.
type CreateBloomIndex struct {
	Table   *TableRef
	Columns []BloomColumn
}

// A BloomColumn is a column to index. Options that were not given are zero.
type BloomColumn struct {
	Path     schema.Path
	FPP      float64
	NumItems int64
}

// DropBloomIndex is DROP BLOOMFILTER INDEX, of all columns if none is listed.
type DropBloomIndex struct {
	Table   *TableRef
	Columns []schema.Path
}

// Optimize is OPTIMIZE, or REORG TABLE ... APPLY (PURGE).
type Optimize struct {
	Table *TableRef
	// Where is SQL.
	Where       string
	ZOrderBy    []schema.Path
	Full, Purge bool
}

// Vacuum is VACUUM. Retain is nil for the table's own retention.
type Vacuum struct {
	Table         *TableRef
	Retain        *time.Duration
	DryRun, Force bool
}

// Checkpoint is CHECKPOINT.
type Checkpoint struct {
	Table *TableRef
}

// Verify is VERIFY.
type Verify struct {
	Table *TableRef
}

// Convert is CONVERT TO DELTA.
type Convert struct {
	Location    string
	PartitionBy schema.Schema
}
