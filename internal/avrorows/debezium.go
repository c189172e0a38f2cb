package avrorows

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/internal/debezium"
	"github.com/deltastore/deltastore/schema"
)

// AppendDebezium appends a change event as one line of the JSON that package debezium
// reads, with a schema part for its row. So an event makes the same row in either format.
// After an error dst is as it was.
func (r *Registry) AppendDebezium(ctx context.Context, dst, value []byte) ([]byte, error) {
	w, err := r.writerOf(ctx, value)
	if err != nil {
		return dst, err
	}
	start, err := w.eventStart()
	if err != nil {
		return dst, err
	}
	return w.appendJSON(dst, value, start, "}")
}

func (w *writer) describeEvent() ([]byte, error) {
	envelope := w.root.withoutNull()
	i := envelope.typ.Fields.Index("after")
	if envelope.form != record || i < 0 {
		return nil, badRecord{deltaerr.MalformedRecord.Errorf("its Avro schema %d has no field after, so it is not a change event in Debezium's envelope", w.id)}
	}
	row := envelope.children[i].describe()
	row.Field = "after"
	part, err := json.Marshal(debezium.Field{Type: "struct", Fields: []debezium.Field{*row}})
	return slices.Concat([]byte(`{"schema":`), part, []byte(`,"payload":`)), err
}

// withoutNull returns the type that an optional value has when it is there.
func (n *node) withoutNull() *node {
	if n.form != union {
		return n
	}
	for _, branch := range n.children {
		if branch.typ.Equal(n.typ) {
			return branch
		}
	}
	return n
}

// describe returns the schema of the JSON that [cursor.appendJSON] makes of n. Confluent's
// and Apicurio's converters keep in properties what Avro cannot say of the original.
func (n *node) describe() *debezium.Field {
	n = n.withoutNull()
	f := debezium.Describe(n.typ)
	switch n.form {
	case variants:
		return &debezium.Field{Type: "string"}
	case array:
		f.Items = n.children[0].describe()
	case dictionary:
		f.Values = n.children[0].describe()
	case record, duration:
		f.Name = fullName(n.source.Namespace, n.source.Name)
		for i, column := range n.typ.Fields {
			child := debezium.Describe(column.Type)
			if n.form == record {
				child = n.children[i].describe()
			}
			child.Field = column.Name
			f.Fields = append(f.Fields, *child)
		}
	case integer:
		f.Type = n.property("connect.type", f.Type)
	}
	if n.connectName == "" {
		return f
	}
	f.Name = n.connectName
	if n.typ.Kind.IsTemporal() {
		f.Type = debezium.Describe(schema.Of(n.wireKind())).Type
	}
	// These outrank Avro's own, as the converters make a precision of 64 up if there is none.
	if parameters, ok := n.source.Props["connect.parameters"].(map[string]any); ok {
		f.Parameters = map[string]string{}
		for name, value := range parameters {
			f.Parameters[name], _ = value.(string)
		}
	}
	return f
}

// wireKind returns the kind of an integer without its logical type.
func (n *node) wireKind() schema.Kind {
	if n.source.Type == "int" {
		return schema.Integer
	}
	return schema.Long
}
