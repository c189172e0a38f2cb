package deltaerr

// Classes of SQL statements.
var (
	NotDeltaTable  = Class{"DELTA_UNSUPPORTED_SOURCE", "0AKDD", ErrUnsupported}
	ViewExists     = Class{"TEMP_TABLE_OR_VIEW_ALREADY_EXISTS", "42P07", ErrExists}
	DifferentTable = Class{"DELTA_CREATE_TABLE_SCHEME_MISMATCH", "42KD7", ErrSchemaMismatch}
	InsertArity    = Class{"INSERT_COLUMN_ARITY_MISMATCH", "21S01", ErrSchemaMismatch}
)
