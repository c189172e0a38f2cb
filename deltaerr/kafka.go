package deltaerr

// OffsetsLost is the class of a table's position that its topic does not have: the records
// after it were deleted, those before it were cut from the log, or the topic is another.
var OffsetsLost = Class{"KAFKA_DATA_LOSS", "22000", ErrNotFound}
