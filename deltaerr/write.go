package deltaerr

// Classes of rows that break a table's rules.
var (
	NotNullViolated        = Class{"DELTA_NOT_NULL_CONSTRAINT_VIOLATED", "23502", ErrConstraint}
	MissingNotNullColumn   = Class{"DELTA_MISSING_NOT_NULL_COLUMN_VALUE", "23502", ErrConstraint}
	CheckViolated          = Class{"DELTA_VIOLATE_CONSTRAINT_WITH_VALUES", "23001", ErrConstraint}
	NewCheckViolated       = Class{"DELTA_NEW_CHECK_CONSTRAINT_VIOLATION", "23512", ErrConstraint}
	StringTooLong          = Class{"DELTA_EXCEED_CHAR_VARCHAR_LIMIT", "22001", ErrConstraint}
	InvalidText            = Class{"INVALID_UTF8_STRING", "22029", ErrConstraint}
	IdentityInsert         = Class{"DELTA_IDENTITY_COLUMNS_EXPLICIT_INSERT_NOT_SUPPORTED", "42808", ErrConstraint}
	IdentityUpdate         = Class{"DELTA_IDENTITY_COLUMNS_UPDATE_NOT_SUPPORTED", "42808", ErrConstraint}
	IdentityExhausted      = Class{"DELTA_IDENTITY_COLUMNS_EXHAUSTED", "2200H", ErrLimit}
	StagedTwice            = Class{"DELTA_STAGED_FILES_ALREADY_COMMITTED", "42K04", ErrExists}
	UnwritableVoid         = Class{"DELTA_COMPLEX_TYPE_COLUMN_CONTAINS_NULL_TYPE", "22005", ErrInvalid}
	UnwritablePartitionKey = Class{"DELTA_PARTITION_COLUMN_CAST_FAILED", "22525", ErrInvalid}
)

// Classes of table definitions, and of changes to them.
var (
	InvalidIdentity         = Class{"DELTA_IDENTITY_COLUMN_INCONSISTENT_METADATA", "42000", ErrInvalid}
	InvalidGeneratedColumn  = Class{"DELTA_UNSUPPORTED_EXPRESSION_GENERATED_COLUMN", "42621", ErrInvalid}
	InvalidCheck            = Class{"DELTA_UNSUPPORTED_EXPRESSION_CHECK_CONSTRAINT", "42621", ErrInvalid}
	InvalidDefault          = Class{"INVALID_DEFAULT_VALUE", "42623", ErrInvalid}
	InvalidClustering       = Class{"DELTA_CLUSTERING_COLUMNS_MISMATCH", "42P10", ErrInvalid}
	ConstraintExists        = Class{"DELTA_CONSTRAINT_ALREADY_EXISTS", "42710", ErrExists}
	ConstraintNotFound      = Class{"DELTA_CONSTRAINT_DOES_NOT_EXIST", "42704", ErrNotFound}
	ConstraintDependency    = Class{"DELTA_CONSTRAINT_DEPENDENT_COLUMN_CHANGE", "42K09", ErrConstraint}
	GeneratedDependency     = Class{"DELTA_GENERATED_COLUMNS_DEPENDENT_COLUMN_CHANGE", "42K09", ErrConstraint}
	PropertyNotFound        = Class{"DELTA_UNSET_NON_EXISTENT_PROPERTY", "42616", ErrNotFound}
	UnsupportedColumnChange = Class{"DELTA_UNSUPPORTED_ALTER_TABLE_CHANGE_COL_OP", "0AKDC", ErrUnsupported}
	UnsupportedDropColumn   = Class{"DELTA_UNSUPPORTED_DROP_COLUMN", "0AKDC", ErrUnsupported}
	UnsupportedRenameColumn = Class{"DELTA_UNSUPPORTED_RENAME_COLUMN", "0AKDC", ErrUnsupported}
)
