package deltaerr

// Classes of MERGE, UPDATE, DELETE and replaceWhere.
var (
	MultipleMatches      = Class{"DELTA_MULTIPLE_SOURCE_ROW_MATCHING_TARGET_ROW_IN_MERGE", "21506", ErrInvalid}
	RepeatedKey          = Class{"UPSERT_REPEATED_KEY", "21506", ErrInvalid}
	MergeUnresolved      = Class{"DELTA_MERGE_UNRESOLVED_EXPRESSION", "42601", ErrInvalid}
	MergeMissingWhen     = Class{"DELTA_MERGE_MISSING_WHEN", "42601", ErrInvalid}
	ConflictingSet       = Class{"DELTA_CONFLICT_SET_COLUMN", "42701", ErrInvalid}
	SetWithinNonStruct   = Class{"DELTA_UNSUPPORTED_FIELD_UPDATE_NON_STRUCT", "0AKDC", ErrUnsupported}
	InsertNestedField    = Class{"DELTA_UNSUPPORTED_NESTED_FIELD_IN_OPERATION", "0AKDC", ErrUnsupported}
	StructMismatch       = Class{"DELTA_UPDATE_SCHEMA_MISMATCH_EXPRESSION", "42846", ErrSchemaMismatch}
	NonDeterministic     = Class{"DELTA_NON_DETERMINISTIC_FUNCTION_NOT_SUPPORTED", "0AKDC", ErrUnsupported}
	SubqueryInMerge      = Class{"DELTA_UNSUPPORTED_SUBQUERY", "0AKDC", ErrUnsupported}
	ReplaceWhereMismatch = Class{"DELTA_REPLACE_WHERE_MISMATCH", "44000", ErrConstraint}
)

// EmptySource is the class of a load that has no rows and would remove some of
// the table's. An export that failed looks just so; AllowEmpty lets it through.
var EmptySource = Class{"EMPTY_SOURCE_WOULD_REMOVE_ROWS", "22000", ErrInvalid}

// Drifted is the class of a database's change that does not fit the table, such as an update
// of a row that is not there. The table no longer equals its source, and needs a fresh copy.
var Drifted = Class{"TABLE_DRIFTED_FROM_SOURCE", "22000", ErrInvalid}
