package structs

import (
	"encoding"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/schema"
)

// A place is where in the row's type a codec sits.
type place struct {
	// name is the Go path, for errors.
	name string
	// declared is the type that a tag asks for, if any.
	declared *schema.Type
	within   []reflect.Type
}

func (p place) unsupported(format string, args ...any) error {
	return deltaerr.UnsupportedType.Errorf("%s: "+format, append([]any{p.name}, args...)...)
}

// child returns the place of child i of a declared array or map.
func (p place) child(kind schema.Kind, i int) (place, error) {
	if p.declared != nil {
		if p.declared.Kind != kind {
			return p, p.unsupported("the tag says %s, but the field is a %s", p.declared, kind)
		}
		p.declared = &p.declared.Fields[i].Type
	}
	return p, nil
}

func newCodec(t reflect.Type, p place) (codec, error) {
	if slices.Contains(p.within, t) {
		return codec{}, p.unsupported("%s contains itself", t)
	}
	p.within = append(slices.Clip(p.within), t)
	if l, ok := leafFor(t, p.declared); ok {
		return l.codec(t, p)
	}
	switch t.Kind() {
	case reflect.Pointer:
		return pointerCodec(t, p)
	case reflect.Slice:
		return sliceCodec(t, p)
	case reflect.Map:
		return mapCodec(t, p)
	case reflect.Struct:
		if t.PkgPath() == "database/sql" && strings.HasPrefix(t.Name(), "Null") {
			return sqlNullCodec(t, p)
		}
		return structCodec(t, p)
	}
	return codec{}, p.unsupported(`%s has no Delta type; leave the field out with the tag delta:"-"`, t)
}

type textType interface {
	encoding.TextMarshaler
	encoding.TextUnmarshaler
}

func leafFor(t reflect.Type, declared *schema.Type) (leaf, bool) {
	switch {
	case t.Kind() == reflect.Struct && t.ConvertibleTo(reflect.TypeFor[time.Time]()):
		return timeLeaf(declared), true
	case t == reflect.TypeFor[decimal128.Num]() && declared != nil && declared.Kind == schema.Decimal:
		return decimalLeaf(*declared), true
	case reflect.PointerTo(t).Implements(reflect.TypeFor[textType]()):
		return textLeaf(t), true
	}
	switch t.Kind() {
	case reflect.Bool:
		return boolLeaf(), true
	case reflect.Int8:
		return numberLeaf[int8, int8](schema.Byte), true
	case reflect.Int16:
		return numberLeaf[int16, int16](schema.Short), true
	case reflect.Int32:
		return numberLeaf[int32, int32](schema.Integer), true
	case reflect.Int64:
		return numberLeaf[int64, int64](schema.Long), true
	case reflect.Int:
		return numberLeaf[int, int64](schema.Long), true
	case reflect.Uint8:
		return numberLeaf[uint8, int16](schema.Short), true
	case reflect.Uint16:
		return numberLeaf[uint16, int32](schema.Integer), true
	case reflect.Uint32:
		return numberLeaf[uint32, int64](schema.Long), true
	case reflect.Uint64:
		return unsignedLeaf[uint64](), true
	case reflect.Uint:
		return unsignedLeaf[uint](), true
	case reflect.Float32:
		return numberLeaf[float32, float32](schema.Float), true
	case reflect.Float64:
		return numberLeaf[float64, float64](schema.Double), true
	case reflect.String:
		return stringLeaf(), true
	case reflect.Slice:
		return bytesLeaf(), t.Elem().Kind() == reflect.Uint8
	}
	return leaf{}, false
}
