package filetext

import (
	"slices"
	"time"

	"github.com/deltastore/deltastore/internal/expr"
	"github.com/deltastore/deltastore/internal/lists"
	"github.com/deltastore/deltastore/schema"
)

// A Tracer rewrites bound expressions over one input to use origins.
type Tracer struct {
	Parsers *Parsers
	Zone    *time.Location
	// Ask returns the column that holds the origin of one of the input's.
	Ask func(Request) *expr.Expr
}

// IsNeeded reports whether [Tracer.Resolve] would change e, which may be nil.
func IsNeeded(e *expr.Expr) bool { return expr.Contains(e, castsGuess) }

func castsGuess(e *expr.Expr) bool {
	if e.Op != expr.OpCast {
		return false
	}
	from := e.Args[0].Type
	return from.IsGuessed() && expr.NeedsText(from, pairedWith(from, e.Type, pairingOf(e)))
}

// Resolve returns e with the file's own text for each guessed value that it casts
// to a string or a decimal. e may be nil.
func (t Tracer) Resolve(e *expr.Expr) (*expr.Expr, error) {
	if !IsNeeded(e) {
		return e, nil
	}
	return expr.TryReplace(e, func(part *expr.Expr) (*expr.Expr, error) {
		switch {
		case castsGuess(part):
			return t.resolveCast(part)
		case expr.HasGuessedElement(part) && IsNeeded(part.Args[1]):
			return t.resolveElements(part)
		}
		return nil, nil
	})
}

// resolveCast reads the leaves that need their text, and leaves the rest of the
// conversion, such as that of a struct to a string, to the cast.
func (t Tracer) resolveCast(cast *expr.Expr) (*expr.Expr, error) {
	value := cast.Args[0]
	origins, err := t.Of(value, ShapeOf(value.Type))
	if err != nil {
		return nil, err
	}
	mode := expr.Explicit
	if cast.CastMode() == expr.Try {
		mode = expr.Try
	}
	to := leavesFromText(value.Type, pairedWith(value.Type, cast.Type, pairingOf(cast)))
	read := t.reader(value, mode).read(origins, to)
	return expr.Scope{Zone: t.Zone}.Convert(read, cast.Type, cast.CastMode())
}

// leavesFromText returns from, with the leaves of to where those need the text.
func leavesFromText(from, to schema.Type) schema.Type {
	if !from.Kind.IsNested() {
		if expr.NeedsText(from, to) {
			return to.AsDeclared()
		}
		return from.AsDeclared()
	}
	fields := slices.Clone(from.Fields)
	for i, f := range fields {
		child := to
		if to.Kind == from.Kind {
			child = to.Fields[i].Type
		}
		fields[i].Type = leavesFromText(f.Type, child)
	}
	return schema.Type{Kind: from.Kind, Fields: fields}
}

func (t Tracer) reader(value *expr.Expr, mode expr.CastMode) reader {
	return reader{parsers: t.Parsers, zone: t.Zone, mode: mode, name: value.String()}
}

// Of returns the origin of e. It is chosen from the origins of e's parts as e is
// from their values, and by their values.
func (t Tracer) Of(e *expr.Expr, shape schema.Type) (*expr.Expr, error) {
	switch {
	case e.Op == expr.OpLiteral && e.Queried && e.Type.IsGuessed():
		return nil, expr.LostText(e)
	case !e.Type.IsGuessed() || e.Op == expr.OpLiteral:
		return t.ofComputed(e, shape)
	case e.Op == expr.OpColumn:
		return t.Ask(Request{Column: e.Index, Shape: shape}), nil
	case e.Op == expr.OpVariable:
		return nil, expr.LostText(e)
	case !expr.Deterministic(e):
		// The origin would be that of another choice than the value's.
		return nil, expr.LostText(e)
	case e.Op == expr.OpField:
		return t.ofField(e, shape)
	case e.Op == expr.OpCast:
		return t.ofWidened(e, shape)
	}
	switch e.Name {
	case "case":
		return t.ofCase(e, shape)
	case "coalesce":
		return t.ofChoice(e, shape, func(arg *expr.Expr) *expr.Expr { return expr.Call("isnotnull", arg) })
	case "greatest", "least":
		return t.ofChoice(e, shape, func(arg *expr.Expr) *expr.Expr { return expr.Call("<=>", arg, e) })
	case "[]", "get", "element_at", "try_element_at":
		return t.ofElement(e, shape)
	case "transform":
		return t.ofTransform(e, shape)
	case "filter", "slice", "flatten":
		return t.ofSomeElements(e, shape)
	case "map_keys":
		return t.ofMapPart(e, shape, 0)
	case "map_values":
		return t.ofMapPart(e, shape, 1)
	case "named_struct", "array", "concat", "reverse", "map":
		return t.ofConstructor(e, shape)
	}
	return nil, expr.LostText(e)
}

func (t Tracer) ofComputed(e *expr.Expr, shape schema.Type) (*expr.Expr, error) {
	if e.Type.Contains(schema.Variant) {
		return nil, expr.LostText(e) // A variant does not come back from its text.
	}
	value, err := t.Resolve(e)
	if err != nil {
		return nil, err
	}
	return ofComputed(value, shape, t.Zone), nil
}

// ofPrinted is for a nested value that the query put together, when all of it is
// asked for as one text. No file has that text, so it is the value's as a string.
func (t Tracer) ofPrinted(e *expr.Expr) (*expr.Expr, error) {
	printed, err := t.bind(expr.Cast(e, schema.Of(schema.String)))
	if err != nil {
		return nil, err
	}
	return t.ofComputed(printed, Type())
}

func (t Tracer) bind(e *expr.Expr) (*expr.Expr, error) { return expr.Scope{Zone: t.Zone}.Bind(e) }

func (t Tracer) ofField(e *expr.Expr, shape schema.Type) (*expr.Expr, error) {
	parent := e.Args[0]
	parentShape := schema.StructOf(schema.Column(e.Name, shape))
	if parent.Type.Kind == schema.Array {
		if Is(shape) {
			return t.ofPrinted(e)
		}
		parentShape = schema.ArrayOf(schema.StructOf(schema.Column(e.Name, shape.Elem())))
	}
	origins, err := t.Of(parent, parentShape)
	if err != nil {
		return nil, err
	}
	return expr.Field(origins, 0), nil
}

func (t Tracer) ofElement(e *expr.Expr, shape schema.Type) (*expr.Expr, error) {
	if e.Args[0].Type.Kind != schema.Array {
		return nil, expr.LostText(e)
	}
	origins, err := t.Of(e.Args[0], schema.ArrayOf(shape))
	if err != nil {
		return nil, err
	}
	index, err := t.Resolve(e.Args[1])
	if err != nil {
		return nil, err
	}
	return t.bind(expr.Call(e.Name, origins, index))
}

// ofMapPart is for the keys, which are part 0, or the values of a map.
func (t Tracer) ofMapPart(e *expr.Expr, shape schema.Type, part int) (*expr.Expr, error) {
	if Is(shape) {
		return t.ofPrinted(e)
	}
	mapShape := ShapeOf(e.Args[0].Type)
	mapShape.Fields[part].Type = shape.Elem()
	origins, err := t.Of(e.Args[0], mapShape)
	if err != nil {
		return nil, err
	}
	return t.bind(expr.Call(e.Name, origins))
}

// ofWidened is for a cast to a guessed type. No user writes one: it brings a value
// to the type that it has in common with others, and leaves its origin as it is.
func (t Tracer) ofWidened(cast *expr.Expr, shape schema.Type) (*expr.Expr, error) {
	value := cast.Args[0]
	if pairingOf(cast) == ByPosition && !sameNames(value.Type, cast.Type) {
		return t.ofCleaned(cast, shape)
	}
	origins, err := t.Of(value, fieldsIn(shape, value.Type))
	if err != nil {
		return nil, err
	}
	reshaped, _ := Reshape(origins, shape)
	return reshaped, nil
}

// ofCleaned is for a cast that renames fields. Only cleaning them leaves each what it was.
func (t Tracer) ofCleaned(cast *expr.Expr, shape schema.Type) (*expr.Expr, error) {
	value := cast.Args[0]
	cleaned, err := schema.Schema{{Type: value.Type}}.CleanNames()
	if err != nil || !sameNames(cleaned[0].Type, cast.Type) {
		return nil, expr.LostText(cast)
	}
	known := fieldsIn(shape, cast.Type)
	origins, err := t.Of(value, renamed(known, cast.Type, value.Type))
	if err != nil {
		return nil, err
	}
	origins, err = t.bind(expr.Cast(origins, known))
	if err != nil {
		return nil, err
	}
	reshaped, _ := Reshape(origins, shape)
	return reshaped, nil
}

// renamed returns a shape that has the names of from, with those in the same places of to.
func renamed(shape, from, to schema.Type) schema.Type {
	if shape.Kind != from.Kind {
		return shape
	}
	shape.Fields = slices.Clone(shape.Fields)
	for i, f := range shape.Fields {
		j := from.Fields.Index(f.Name)
		shape.Fields[i].Name = to.Fields[j].Name
		shape.Fields[i].Type = renamed(f.Type, from.Fields[j].Type, to.Fields[j].Type)
	}
	return shape
}

func (t Tracer) ofCase(e *expr.Expr, shape schema.Type) (*expr.Expr, error) {
	args := make([]*expr.Expr, len(e.Args))
	for i, arg := range e.Args {
		var err error
		if isResult := i%2 == 1 || i == len(args)-1; isResult {
			args[i], err = t.Of(arg, shape)
		} else {
			args[i], err = t.Resolve(arg)
		}
		if err != nil {
			return nil, err
		}
	}
	return t.bind(expr.Call("case", args...))
}

// ofChoice is for a function that gives the first of its arguments for which a
// condition holds, or else the last.
func (t Tracer) ofChoice(e *expr.Expr, shape schema.Type, isChosen func(arg *expr.Expr) *expr.Expr) (*expr.Expr, error) {
	last := len(e.Args) - 1
	if last == 0 {
		return t.Of(e.Args[0], shape)
	}
	var args []*expr.Expr
	for _, arg := range e.Args[:last] {
		condition, err := t.bind(isChosen(arg))
		if err != nil {
			return nil, err
		}
		args = append(args, condition, arg)
	}
	return t.ofCase(expr.Call("case", append(args, e.Args[last])...), shape)
}

func (t Tracer) ofConstructor(e *expr.Expr, shape schema.Type) (*expr.Expr, error) {
	if Is(shape) {
		return t.ofPrinted(e)
	}
	if e.Name == "named_struct" {
		return t.ofStruct(e, shape)
	}
	args, err := lists.TryMap(lists.Ascending(len(e.Args)), func(i int) (*expr.Expr, error) {
		if e.Name == "array" || e.Name == "map" {
			// The arguments are the elements, or the keys and the values in turn.
			return t.Of(e.Args[i], shape.Fields[i%len(shape.Fields)].Type)
		}
		return t.Of(e.Args[i], shape)
	})
	if err != nil {
		return nil, err
	}
	return t.bind(expr.Call(e.Name, args...))
}

func (t Tracer) ofStruct(e *expr.Expr, shape schema.Type) (*expr.Expr, error) {
	fields, err := lists.TryMap(shape.Fields, func(f schema.Field) (field, error) {
		value := e.Args[2*e.Type.Fields.Index(f.Name)+1]
		origins, err := t.Of(value, f.Type)
		return field{name: f.Name, value: origins}, err
	})
	if err != nil {
		return nil, err
	}
	return structOf(fields...)
}

// sameNames reports whether structs in the same places have their fields' names in
// the same order.
func sameNames(a, b schema.Type) bool {
	return a.Kind != b.Kind || slices.EqualFunc(a.Fields, b.Fields, func(x, y schema.Field) bool {
		return schema.Schema{x}.Index(y.Name) == 0 && sameNames(x.Type, y.Type)
	})
}

// fieldsIn returns a shape without the fields that t lacks.
func fieldsIn(shape, t schema.Type) schema.Type {
	if shape.Kind != t.Kind || !t.Kind.IsNested() {
		return shape
	}
	var fields schema.Schema
	for _, f := range shape.Fields {
		if i := t.Fields.Index(f.Name); i >= 0 {
			f.Type = fieldsIn(f.Type, t.Fields[i].Type)
			fields = append(fields, f)
		}
	}
	return schema.Type{Kind: t.Kind, Fields: fields}
}
