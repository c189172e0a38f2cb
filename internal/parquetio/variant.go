package parquetio

import (
	"github.com/apache/arrow-go/v18/arrow"

	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/internal/batch"
	"github.com/deltastore/deltastore/schema"
)

func (s *columnSet) bindVariant(n *node) (*column, error) {
	group := *n
	group.Type = schema.StructOf(fieldsOf(n.children)...)
	if n.Type.Kind != schema.Struct && n.Type.Kind != schema.Variant || group.Type.Fields.Index("metadata") < 0 {
		return nil, errMismatch(n, schema.Of(schema.Variant))
	}
	if group.Type.Fields.Index("typed_value") >= 0 {
		return nil, deltaerr.UnsupportedFeature.Errorf("column %s is a shredded variant", n.path)
	}
	binary := schema.Of(schema.Binary)
	c, err := s.bind(&group, schema.StructOf(schema.Column("metadata", binary), schema.Column("value", binary)))
	if err != nil {
		return nil, err
	}
	c.steps = []step{func(a arrow.Array) (arrow.Array, error) {
		return batch.FromStruct(schema.Of(schema.Variant).Arrow(), a.Len(), batch.Fields(a), batch.Validity(a)), nil
	}}
	return c, nil
}
