package deltaerr

// Classes of input files.
var (
	MalformedEncoding = Class{"MALFORMED_CHARACTER_CODING", "22000", ErrInvalid}
	CannotInferSchema = Class{"UNABLE_TO_INFER_SCHEMA", "42KD9", ErrInvalid}
	AmbiguousInput    = Class{"AMBIGUOUS_INPUT", "22018", ErrInvalid}
	TooManyBadRows    = Class{"TOO_MANY_BAD_ROWS", "22000", ErrInvalid}
	InvalidInputValue = Class{"INVALID_INPUT_VALUE", "22018", ErrSchemaMismatch}
	// FileChanged is the class of a file that is not as it was when it was loaded.
	FileChanged = Class{"FILE_CHANGED_SINCE_LOAD", "55000", ErrInvalid}
	// FileInFlux is the class of a file that changed or went while it was being loaded.
	FileInFlux = Class{"FILE_CHANGED_DURING_LOAD", "40000", ErrConflict}
)
