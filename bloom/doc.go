// Package bloom keeps bloom indexes, which let a lookup skip the data files
// that do not hold its keys.
//
// An index is defined in its field's metadata. A [Builder] makes the filters of
// one data file, [WritePack] stores them under [Folder], and [Probe] asks them.
// The filters of many files share a pack, of which a lookup reads one range;
// [Compact] keeps the packs few.
//
// Filters are derived data that the log never names. Each states a fact about
// one column of one immutable file, so it holds in every version of the table
// and needs no coordination between writers. Where a filter is missing, damaged
// or of an unknown format, the file is read: an index never changes a result.
//
// docs/bloom.md specifies the stored format.
package bloom
