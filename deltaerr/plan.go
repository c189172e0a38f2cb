package deltaerr

// Classes of queries.
var (
	ArithmeticOverflow = Class{"ARITHMETIC_OVERFLOW", "22003", ErrInvalid}
)
