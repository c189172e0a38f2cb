// Package changes reads how a table's rows changed between versions: from its
// change feed, by comparing two versions, or as the batches of a stream.
package changes

// The values of the column _change_type.
const (
	Insert          = "insert"
	Delete          = "delete"
	UpdatePreimage  = "update_preimage"
	UpdatePostimage = "update_postimage"
)
