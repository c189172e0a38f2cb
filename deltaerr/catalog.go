package deltaerr

// Classes of the catalog.
var (
	InvalidName             = Class{"INVALID_SCHEMA_OR_RELATION_NAME", "42602", ErrInvalid}
	DatabaseNotFound        = Class{"SCHEMA_NOT_FOUND", "42704", ErrNotFound}
	DatabaseExists          = Class{"SCHEMA_ALREADY_EXISTS", "42P06", ErrExists}
	DatabaseNotEmpty        = Class{"SCHEMA_NOT_EMPTY", "2BP01", ErrInvalid}
	LocationNotEmpty        = Class{"DELTA_CREATE_TABLE_WITH_NON_EMPTY_LOCATION", "42601", ErrExists}
	LocationInUse           = Class{"LOCATION_IN_USE", "2BP01", ErrInvalid}
	ConcurrentCatalogChange = Class{"CONCURRENT_CATALOG_CHANGE", "2D521", ErrConflict}
)
