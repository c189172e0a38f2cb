package deltaerr

// MissingDataFile is the class of a file that the log names and the store lacks.
var MissingDataFile = Class{"DELTA_FILE_NOT_FOUND", "42K03", ErrNotFound}
