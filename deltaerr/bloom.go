package deltaerr

// Classes of bloom indexes.
var (
	BloomColumnNotFound     = Class{"DELTA_CANNOT_CREATE_BLOOM_FILTER_NON_EXISTING_COL", "42703", ErrInvalid}
	BloomDropColumnNotFound = Class{"DELTA_BLOOM_FILTER_DROP_ON_NON_EXISTING_COLUMNS", "42703", ErrInvalid}
	BloomNotIndexed         = Class{"DELTA_CANNOT_DROP_BLOOM_FILTER_ON_NON_INDEXED_COLUMN", "42703", ErrInvalid}
	BloomInvalidParameter   = Class{"DELTA_BLOOM_FILTER_INVALID_PARAMETER_VALUE", "22023", ErrInvalid}
	BloomColumnRepeated     = Class{"DELTA_MULTIPLE_CONF_FOR_SINGLE_COLUMN_IN_BLOOM_FILTER", "42614", ErrInvalid}
	BloomColumnType         = Class{"DELTA_UNSUPPORTED_COLUMN_TYPE_IN_BLOOM_FILTER", "0AKDC", ErrUnsupported}
	BloomNestedColumn       = Class{"DELTA_UNSUPPORTED_NESTED_COLUMN_IN_BLOOM_FILTER", "0AKDC", ErrUnsupported}
	BloomPartitionColumn    = Class{"DELTA_UNSUPPORTED_PARTITION_COLUMN_IN_BLOOM_FILTER", "0AKDC", ErrUnsupported}
)
