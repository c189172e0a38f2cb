package bind

import (
	"slices"

	"github.com/deltastore/deltastore/internal/expr"
	"github.com/deltastore/deltastore/internal/plan"
	"github.com/deltastore/deltastore/schema"
)

// CleanNames gives the columns of r, and the fields of their structs, their [schema.CleanName].
func (b Binder) CleanNames(r Relation) (Relation, error) {
	cleaned, err := r.Schema().CleanNames()
	if err != nil {
		return Relation{}, err
	}
	values, names := expr.ColumnsOf(r.fields), r.fields.Names()
	r.columns = slices.Clone(r.columns)
	r.byName = nil
	for i, c := range r.columns {
		r.columns[i].name = cleaned[i].Name
		if sameSpelling(r.fields[c.index].Type, cleaned[i].Type) {
			continue
		}
		// A cast pairs the fields of structs by position.
		renamed, err := expr.Scope{Zone: b.Zone}.Bind(expr.Cast(values[c.index], cleaned[i].Type))
		if err != nil {
			return Relation{}, err
		}
		r.columns[i].index = len(values)
		values = append(values, renamed)
		names = append(names, cleaned[i].Name)
	}
	if len(values) == len(r.fields) {
		return r, nil
	}
	return r.over(plan.Project(r.node, values, names)), nil
}

func sameSpelling(a, b schema.Type) bool {
	return slices.EqualFunc(a.Fields, b.Fields, func(x, y schema.Field) bool {
		return x.Name == y.Name && sameSpelling(x.Type, y.Type)
	})
}
