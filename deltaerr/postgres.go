package deltaerr

// Classes of replication from a database.
var (
	// SourceNotReady means that a setting, a right or a table must be mended on the server.
	SourceNotReady = Class{"SOURCE_NOT_READY", "55000", ErrInvalid}
	// SourceInUse means that another run is reading the replication slot.
	SourceInUse = Class{"SOURCE_IN_USE", "55006", ErrConflict}
	// CannotResume means that the changes which the server can still send would not make a
	// table equal to its source. Only a fresh copy can.
	CannotResume = Class{"CANNOT_RESUME_REPLICATION", "55000", ErrInvalid}
)
