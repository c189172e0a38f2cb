package avrorows

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/twmb/avro"

	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/schema"
)

// A form is how a value is encoded, with what its logical type makes of that.
type form uint8

const (
	null form = iota
	boolean
	// integer has 32 or 64 bits, as its Delta type does.
	integer
	// millis is a timestamp that counts them.
	millis
	float
	double
	text
	// blob, uuid, decimal and duration are bytes, or a fixed if they have a size.
	blob
	uuid
	decimal
	duration
	// bigDecimal has its scale in each value.
	bigDecimal
	enum
	array
	dictionary
	record
	// union takes the type of its branches, and variants is one with a field for each.
	union
	variants
)

// A node is a type in a writer's schema, with references resolved.
type node struct {
	form form
	typ  schema.Type
	// children are a record's fields, a union's branches, or the type of the elements.
	children []*node
	symbols  []string
	// size is that of a fixed, or -1.
	size int
	// weight counts the nodes from here down, each as often as it is referred to.
	weight int
	source *avro.SchemaNode
	// connectName is that of the logical type of Kafka Connect that this was made from, if any.
	connectName string
}

// maxWeight stops a few names that refer to each other twice from making 2^n columns.
const maxWeight = 20_000

// parseSchema is as lenient as the registries are, which have long taken names with
// hyphens, and defaults that do not fit. Neither matters to a reader of the writer's schema.
func parseSchema(names *avro.SchemaCache, text string) (*avro.Schema, error) {
	var tree any
	if err := json.Unmarshal([]byte(text), &tree); err != nil {
		return nil, err
	}
	dropDefaults(tree)
	plain, err := json.Marshal(tree)
	if err != nil {
		return nil, err
	}
	return names.Parse(string(plain), avro.WithLaxNames(nil))
}

func dropDefaults(tree any) {
	switch tree := tree.(type) {
	case []any:
		for _, child := range tree {
			dropDefaults(child)
		}
	case map[string]any:
		delete(tree, "default")
		for _, child := range tree {
			dropDefaults(child)
		}
	}
}

// A resolver holds named types by their full names. One is nil while its fields are resolved.
type resolver map[string]*node

func fullName(namespace, name string) string {
	if namespace == "" || strings.Contains(name, ".") {
		return name
	}
	return namespace + "." + name
}

func (r resolver) resolve(s *avro.SchemaNode, namespace string) (*node, error) {
	n := &node{size: -1, weight: 1, source: s}
	n.connectName = n.property("connect.name", "")
	var err error
	switch s.Type {
	case "null", "boolean", "int", "long", "float", "double", "string", "bytes":
		n.setScalar()
	case "fixed":
		n.size = s.Size
		n.setScalar()
	case "enum":
		n.form = enum
		n.typ = schema.Of(schema.String)
		n.symbols = s.Symbols
	case "array", "map":
		err = r.resolveCollection(n, namespace)
	case "record", "error":
		err = r.resolveRecord(n)
	case "union":
		err = r.resolveUnion(n, namespace)
	default:
		return r.lookUp(s.Type, namespace)
	}
	if err != nil {
		return nil, err
	}
	if n.form == record || n.form == enum || n.size >= 0 {
		r[fullName(s.Namespace, s.Name)] = n
	}
	return n, nil
}

func (r resolver) lookUp(name, namespace string) (*node, error) {
	n, ok := r[fullName(namespace, name)]
	if !ok {
		n, ok = r[name]
	}
	switch {
	case !ok:
		return nil, deltaerr.InvalidSchema.Errorf("the type %.100q is used before it is defined", name)
	case n == nil:
		return nil, deltaerr.UnsupportedType.Errorf("the record %.100q holds itself, which no Delta type can", name)
	}
	return n, nil
}

// addChild resolves a child of n.
func (r resolver) addChild(n *node, s *avro.SchemaNode, namespace string) (*node, error) {
	child, err := r.resolve(s, namespace)
	if err != nil {
		return nil, err
	}
	n.children = append(n.children, child)
	n.weight += child.weight
	if n.weight > maxWeight {
		return nil, deltaerr.LimitExceeded.Errorf("it has more than %d types in all", maxWeight)
	}
	return child, nil
}

func (r resolver) resolveCollection(n *node, namespace string) error {
	if n.source.Type == "array" {
		element, err := r.addChild(n, n.source.Items, namespace)
		if err != nil {
			return err
		}
		n.form = array
		n.typ = schema.ArrayOf(element.typ)
		return nil
	}
	value, err := r.addChild(n, n.source.Values, namespace)
	if err != nil {
		return err
	}
	n.form = dictionary
	n.typ = schema.MapOf(schema.Of(schema.String), value.typ)
	return nil
}

func (r resolver) resolveRecord(n *node) error {
	name := fullName(n.source.Namespace, n.source.Name)
	if len(n.source.Fields) == 0 {
		return deltaerr.UnsupportedType.Errorf("the record %.100q has no fields, which Parquet cannot store", name)
	}
	r[name] = nil
	namespace := name[:max(strings.LastIndexByte(name, '.'), 0)]
	var fields schema.Schema
	for i := range n.source.Fields {
		f := &n.source.Fields[i]
		child, err := r.addChild(n, &f.Type, namespace)
		if err != nil {
			return inField(f.Name, err)
		}
		fields = append(fields, schema.Column(f.Name, child.typ))
	}
	n.form = record
	n.typ = schema.StructOf(fields...)
	return nil
}

// resolveUnion follows Spark: int with long is a bigint, float with double is a double,
// and other types make a struct of member0, member1 and so on.
func (r resolver) resolveUnion(n *node, namespace string) error {
	var members schema.Schema
	kinds := map[schema.Kind]bool{}
	for i := range n.source.Branches {
		branch, err := r.addChild(n, &n.source.Branches[i], namespace)
		if err != nil {
			return err
		}
		if branch.form != null {
			members = append(members, schema.Column(fmt.Sprint("member", len(members)), branch.typ))
			kinds[branch.typ.Kind] = true
		}
	}
	n.form = union
	switch {
	case len(members) == 0:
	case len(members) == 1:
		n.typ = members[0].Type
	case len(members) == 2 && kinds[schema.Integer] && kinds[schema.Long]:
		n.typ = schema.Of(schema.Long)
	case len(members) == 2 && kinds[schema.Float] && kinds[schema.Double]:
		n.typ = schema.Of(schema.Double)
	default:
		n.form = variants
		n.typ = schema.StructOf(members...)
	}
	return nil
}

// setScalar ignores a logical type that is unknown or misplaced, as Avro says to. It also
// leaves times of day and nanoseconds as numbers, since no other Delta type holds them.
func (n *node) setScalar() {
	s := n.source
	var kind schema.Kind
	switch logical := s.Type + " " + s.LogicalType; {
	case s.Type == "null":
	case s.Type == "boolean":
		n.form, kind = boolean, schema.Boolean
	case logical == "int date":
		n.form, kind = integer, schema.Date
	case s.Type == "int":
		n.form, kind = integer, schema.Integer
	case logical == "long timestamp-millis":
		n.form, kind = millis, schema.Timestamp
	case logical == "long local-timestamp-millis":
		n.form, kind = millis, schema.TimestampNTZ
	case logical == "long timestamp-micros":
		n.form, kind = integer, schema.Timestamp
	case logical == "long local-timestamp-micros":
		n.form, kind = integer, schema.TimestampNTZ
	case s.Type == "long":
		n.form, kind = integer, schema.Long
	case s.Type == "float":
		n.form, kind = float, schema.Float
	case s.Type == "double":
		n.form, kind = double, schema.Double
	case s.Type == "string":
		n.form, kind = text, schema.String
	case logical == "fixed uuid" && s.Size == 16:
		n.form, kind = uuid, schema.String
	case logical == "bytes big-decimal":
		n.form, kind = bigDecimal, schema.String
	case s.LogicalType == "decimal" && s.Precision > 0 && 0 <= s.Scale && s.Scale <= s.Precision:
		n.form, kind = decimal, schema.String
	case logical == "fixed duration" && s.Size == 12:
		n.form = duration
		count := schema.Of(schema.Long)
		n.typ = schema.StructOf(schema.Column("months", count), schema.Column("days", count), schema.Column("milliseconds", count))
		return
	default:
		n.form, kind = blob, schema.Binary
	}
	n.typ = schema.Of(kind)
	if n.form == decimal && s.Precision <= schema.MaxPrecision {
		n.typ = schema.DecimalOf(s.Precision, s.Scale)
	}
}

// property returns a string that the schema has beside Avro's own attributes, or else other.
func (n *node) property(name, other string) string {
	value, _ := n.source.Props[name].(string)
	return cmp.Or(value, other)
}

// A fieldError is one within a record.
type fieldError struct {
	path  schema.Path
	cause error
}

func (e *fieldError) Error() string { return fmt.Sprintf("field %s: %v", e.path, e.cause) }

func (e *fieldError) Unwrap() error { return e.cause }

func inField(name string, err error) error {
	if inner, ok := err.(*fieldError); ok { //nolint:errorlint // Only an error that nothing has wrapped continues the path.
		return &fieldError{path: append(schema.Path{name}, inner.path...), cause: inner.cause}
	}
	return &fieldError{path: schema.Path{name}, cause: err}
}
