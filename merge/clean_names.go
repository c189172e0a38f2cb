package merge

import (
	"github.com/deltastore/deltastore/internal/expr"
	"github.com/deltastore/deltastore/internal/lists"
	"github.com/deltastore/deltastore/schema"
)

// withCleanNames applies CleanNames to the options that are names. The condition for
// deleting waits for the source's columns, which tell the keys of maps from names.
func (o UpsertOptions) withCleanNames() UpsertOptions {
	if !o.CleanNames {
		return o
	}
	o.On = lists.Map(o.On, cleanPath)
	o.PartitionBy = lists.Map(o.PartitionBy, schema.CleanName)
	// With an envelope it is a field of the event, and no column.
	if o.LatestBy != "" && o.Envelope == "" {
		o.LatestBy = cleanPath(o.LatestBy)
	}
	return o
}

// cleanPath takes text that is no dotted name, such as "Order #", for one name.
func cleanPath(text string) string {
	path, err := schema.ParsePath(text)
	if err != nil {
		path = schema.Path{text}
	}
	return expr.CleanPath(path, nil).String()
}
