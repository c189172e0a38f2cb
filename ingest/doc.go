// Package ingest feeds tables from a folder, a database or a topic, exactly once.
//
// [Run] reads batches from a [Source] and commits each together with the source's
// position, and only if that is still as the source found it. So a run may be killed at
// any moment, or have a twin, and each record is in the table once. RESTORE takes the
// position back with the rows.
//
// The sources are in the packages below this one. A program can bring its own.
package ingest
