package deltaerr

// NullInGoValue is the class of a NULL read into a Go type that has no nil.
var NullInGoValue = Class{"NOT_NULL_ASSERT_VIOLATION", "42000", ErrInvalid}
