package deltaerr

// Classes of Parquet files that are sound but cannot be read as asked.
var (
	ParquetTypeMismatch = Class{"FAILED_READ_FILE.PARQUET_COLUMN_DATA_TYPE_MISMATCH", "KD001", ErrSchemaMismatch}
	AncientDatetime     = Class{"INCONSISTENT_BEHAVIOR_CROSS_VERSION.READ_ANCIENT_DATETIME", "42K0B", ErrUnsupported}
)
