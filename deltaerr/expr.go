package deltaerr

// Classes of expressions that cannot be resolved.
var (
	UnresolvedRoutine   = Class{"UNRESOLVED_ROUTINE", "42883", ErrInvalid}
	WrongNumArgs        = Class{"WRONG_NUM_ARGS", "42605", ErrInvalid}
	DatatypeMismatch    = Class{"DATATYPE_MISMATCH", "42K09", ErrInvalid}
	FieldNotFound       = Class{"FIELD_NOT_FOUND", "42704", ErrInvalid}
	InvalidExtractBase  = Class{"INVALID_EXTRACT_BASE_FIELD_TYPE", "42000", ErrInvalid}
	InvalidStar         = Class{"INVALID_USAGE_OF_STAR_OR_REGEX", "42000", ErrInvalid}
	MisplacedAggregate  = Class{"UNSUPPORTED_EXPR_FOR_OPERATOR", "42K0E", ErrInvalid}
	InvalidFormat       = Class{"INVALID_FORMAT", "42601", ErrInvalid}
	InvalidDatePattern  = Class{"INVALID_DATETIME_PATTERN", "22007", ErrInvalid}
	CannotSafelyConvert = Class{"INCOMPATIBLE_DATA_FOR_TABLE.CANNOT_SAFELY_CAST", "KD000", ErrSchemaMismatch}
)

// Classes of values that an expression cannot take.
var (
	NumericOutOfRange    = Class{"NUMERIC_VALUE_OUT_OF_RANGE", "22003", ErrInvalid}
	DivideByZero         = Class{"DIVIDE_BY_ZERO", "22012", ErrInvalid}
	RemainderByZero      = Class{"REMAINDER_BY_ZERO", "22012", ErrInvalid}
	CastInvalidInput     = Class{"CAST_INVALID_INPUT", "22018", ErrInvalid}
	CastOverflow         = Class{"CAST_OVERFLOW", "22003", ErrInvalid}
	DatetimeOverflow     = Class{"DATETIME_OVERFLOW", "22008", ErrInvalid}
	DatetimeOutOfBounds  = Class{"DATETIME_FIELD_OUT_OF_BOUNDS", "22023", ErrInvalid}
	CannotParseTimestamp = Class{"CANNOT_PARSE_TIMESTAMP", "22007", ErrInvalid}
	InvalidArrayIndex    = Class{"INVALID_ARRAY_INDEX", "22003", ErrInvalid}
	NullMapKey           = Class{"NULL_MAP_KEY", "2200E", ErrInvalid}
	DuplicateMapKey      = Class{"DUPLICATED_MAP_KEY", "23505", ErrInvalid}
	MalformedVariant     = Class{"MALFORMED_VARIANT", "22023", ErrCorrupt}
	MalformedRecord      = Class{"MALFORMED_RECORD_IN_PARSING", "22023", ErrInvalid}
)
