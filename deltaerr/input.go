package deltaerr

// Classes of input files.
var (
	MalformedEncoding = Class{"MALFORMED_CHARACTER_CODING", "22000", ErrInvalid}
	CannotInferSchema = Class{"UNABLE_TO_INFER_SCHEMA", "42KD9", ErrInvalid}
	AmbiguousInput    = Class{"AMBIGUOUS_INPUT", "22018", ErrInvalid}
	InvalidInputValue = Class{"INVALID_INPUT_VALUE", "22018", ErrSchemaMismatch}
)
