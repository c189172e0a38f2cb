// Package merge changes the rows of a Delta table in place: MERGE, upsert, UPDATE,
// DELETE, TRUNCATE and replaceWhere. It is the engine that package delta and SQL
// run, and needs only a [txlog.Log] and rows in Arrow batches.
//
// [New] returns a [Table], whose methods are the statements. Each is one atomic
// commit, and commits nothing if it changes nothing. [FromBatches] and [FromArrow]
// make a [Source], and a frame of package delta is one too. [SQL] makes a
// condition or a value, and [WhenMatched] and its kin make the clauses of a MERGE.
// [NewChanges] gathers a database's row changes for [Table.Apply].
//
// # How a statement runs
//
// First it finds its edits: the address of every row to change, and the action to
// take there. That reads only the columns that the conditions name, in files that
// the source's keys do not rule out. Then it applies the edits in address order, a
// row group at a time. With deletion vectors it writes only the new rows. Without
// them it rewrites the files that have an edit, copying as bytes the row groups and
// columns that stay the same. A statement of SQL whose subqueries read its rows finds
// its edits with a query, which joins with those.
//
// If another writer commits first, the statement redoes the work that this affects
// and tries again. The outcome is that of running wholly after the other writer.
//
// # Ownership and goroutines
//
// A Table, an [Expr] and a [Clause] are immutable, and any number of goroutines may
// use one at once. A statement reads its source once, and holds the batches until
// it returns, without copying them while they fit in memory. So they must not
// change or be freed before then. It releases none.
//
// # Caveats
//
//   - Text given to [SQL] cannot hold a subquery, as there is no catalog to look
//     names up in. A session of package delta runs such statements.
//   - The whole source is kept, in memory or in temporary files, which need room for
//     about three times its uncompressed size.
//   - Rows that were computed from the table itself must say so in [Rows.Versions].
//     Otherwise they can undo a commit that came in between.
package merge
