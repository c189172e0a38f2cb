package structs

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"
	"time"
	"unicode/utf8"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/internal/batch"
	"github.com/deltastore/deltastore/internal/expr"
	"github.com/deltastore/deltastore/schema"
)

// A leaf moves a Go type to and from the Delta type nearest to it. Any other
// type is reached by a cast.
type leaf struct {
	natural schema.Type
	encode  func(refs) (arrow.Array, error)
	decode  decodeFunc
}

func (l leaf) codec(t reflect.Type, p place) (codec, error) {
	stored := l.natural
	if p.declared != nil {
		stored = *p.declared
	}
	toStored, err := converter(l.natural, stored, time.UTC)
	if err != nil {
		return codec{}, p.unsupported("%s cannot be stored as %s", t, stored)
	}
	placed := func(err error) error {
		if _, classified := errors.AsType[*deltaerr.Error](err); classified {
			return fmt.Errorf("%s: %w", p.name, err)
		}
		return deltaerr.InvalidArgument.Errorf("%s: %w", p.name, err)
	}
	c := codec{typ: stored}
	c.encode = func(r refs) (arrow.Array, error) {
		a, err := l.encode(r)
		if err == nil {
			a, err = toStored(a)
		}
		if err != nil {
			return nil, placed(err)
		}
		return a, nil
	}
	c.decoder = func(from schema.Type, zone *time.Location) (decodeFunc, error) {
		if l.natural.Kind.IsTemporal() && from.Kind.IsTemporal() {
			return requireValues(p, t, timeLeaf(&from).decode), nil
		}
		toNatural, err := converter(from, l.natural, zone)
		if err != nil {
			return nil, p.unsupported("a column of %s cannot be read into %s", from, t)
		}
		return requireValues(p, t, func(a arrow.Array, r refs) error {
			a, err := toNatural(a)
			if err == nil {
				err = l.decode(a, r)
			}
			if err != nil {
				return placed(err)
			}
			return nil
		}), nil
	}
	return c, nil
}

// requireValues refuses a NULL that would silently become a zero value.
func requireValues(p place, t reflect.Type, decode decodeFunc) decodeFunc {
	if t.Kind() == reflect.Slice {
		return decode
	}
	return func(a arrow.Array, r refs) error {
		if validity := batch.Validity(a); validity != nil && !bytes.Equal(validity, r.validity) {
			for i, base := range r.bases {
				if base != nil && bitutil.BitIsNotSet(validity, i) {
					return deltaerr.NullInGoValue.Errorf("%s: a NULL does not fit in %s; use a pointer", p.name, t)
				}
			}
		}
		return decode(a, r)
	}
}

func fixedLeaf[G, A any](t schema.Type, encode func(*G) A, decode func(A) (G, error)) leaf {
	dt := t.Arrow()
	return leaf{t, func(r refs) (arrow.Array, error) {
		values := batch.Reserve[A](r.arena, len(r.bases))
		for i := range values {
			if v := at[G](r, i); v != nil {
				values[i] = encode(v)
			} else {
				values[i] = *new(A)
			}
		}
		return batch.FromValues(dt, values, r.validity), nil
	}, func(a arrow.Array, r refs) (err error) {
		for i, value := range batch.Values[A](a) {
			if v := at[G](r, i); v != nil {
				if *v, err = decode(value); err != nil {
					return err
				}
			}
		}
		return nil
	}}
}

type number interface {
	int8 | int16 | int32 | int64 | int | uint8 | uint16 | uint32 | float32 | float64
}

// numberLeaf decodes in a loop of its own, as a call would cost more than the value.
func numberLeaf[G, A number](kind schema.Kind) leaf {
	l, exact := fixedLeaf(schema.Of(kind), func(v *G) A { return A(*v) }, nil), kind.IsInteger()
	l.decode = func(a arrow.Array, r refs) error {
		values := batch.Values[A](a)
		for i, base := range r.bases {
			if v := values[i]; base != nil {
				if exact && A(G(v)) != v {
					return fmt.Errorf("%v does not fit in %T", v, G(0))
				}
				*(*G)(unsafe.Add(base, r.offset)) = G(v)
			}
		}
		return nil
	}
	return l
}

func unsignedLeaf[G uint | uint64]() leaf {
	return fixedLeaf(schema.DecimalOf(20, 0), func(v *G) decimal128.Num { return decimal128.FromU64(uint64(*v)) }, func(v decimal128.Num) (G, error) {
		if v != decimal128.FromU64(uint64(G(v.LowBits()))) {
			return 0, fmt.Errorf("%v does not fit in %T", v.BigInt(), G(0))
		}
		return G(v.LowBits()), nil
	})
}

func decimalLeaf(t schema.Type) leaf {
	l := fixedLeaf(t, func(v *decimal128.Num) decimal128.Num { return *v }, func(v decimal128.Num) (decimal128.Num, error) { return v, nil })
	encode := l.encode
	l.encode = func(r refs) (arrow.Array, error) {
		for i := range r.bases {
			if v := at[decimal128.Num](r, i); v != nil && !v.FitsInPrecision(int32(t.Precision)) {
				return nil, fmt.Errorf("%s does not fit in %s", v.ToString(int32(t.Scale)), t)
			}
		}
		return encode(r)
	}
	return l
}

// timeLeaf stores an instant or, as a date or timestamp_ntz, what the time's
// own clock shows. All three come back in UTC.
func timeLeaf(declared *schema.Type) leaf {
	const secondsPerDay = 86400
	wallClock := func(t *time.Time) time.Time {
		_, offset := t.Zone()
		return t.Add(time.Duration(offset) * time.Second)
	}
	fromMicros := func(micros int64) (time.Time, error) { return time.UnixMicro(micros).UTC(), nil }
	switch {
	case declared != nil && declared.Kind == schema.Date:
		return fixedLeaf(*declared,
			func(t *time.Time) int32 { return int32(wallClock(t).Truncate(24*time.Hour).Unix() / secondsPerDay) },
			func(days int32) (time.Time, error) { return time.Unix(int64(days)*secondsPerDay, 0).UTC(), nil })
	case declared != nil && declared.Kind == schema.TimestampNTZ:
		return fixedLeaf(*declared, func(t *time.Time) int64 { return wallClock(t).UnixMicro() }, fromMicros)
	}
	return fixedLeaf(schema.Of(schema.Timestamp), func(t *time.Time) int64 { return t.UnixMicro() }, fromMicros)
}

func boolLeaf() leaf {
	return leaf{schema.Of(schema.Boolean), func(r refs) (arrow.Array, error) {
		bits := batch.NewBitmap(len(r.bases))
		for i := range r.bases {
			if v := at[bool](r, i); v != nil && *v {
				bitutil.SetBit(bits, i)
			}
		}
		return batch.FromBits(len(r.bases), bits, r.validity), nil
	}, func(a arrow.Array, r refs) error {
		bits := batch.Bits(a)
		for i := range r.bases {
			if v := at[bool](r, i); v != nil {
				*v = bitutil.BitIsSet(bits, i)
			}
		}
		return nil
	}}
}

func gather[G string | []byte](r refs) (offsets []int32, data []byte) {
	offsets = batch.Reserve[int32](r.arena, len(r.bases)+1)
	offsets[0] = 0
	var size int64
	for i := range r.bases {
		if v := at[G](r, i); v != nil {
			size += int64(len(*v))
		}
		offsets[i+1] = int32(size)
	}
	batch.CheckLength(size)
	data = batch.Reserve[byte](r.arena, int(size))
	for i := range r.bases {
		if v := at[G](r, i); v != nil {
			copy(data[offsets[i]:], *v)
		}
	}
	return offsets, data
}

func fromText(offsets []int32, data, validity []byte) (arrow.Array, error) {
	// The whole is checked at once; then a value can only be bad by starting
	// inside a character that the one before it began.
	valid := utf8.Valid(data)
	for i, start := range offsets[:len(offsets)-1] {
		if value := data[start:offsets[i+1]]; len(value) > 0 && (!utf8.RuneStart(value[0]) || !valid && !utf8.Valid(value)) {
			return nil, fmt.Errorf("%.60q is not UTF-8; use []byte for binary data", value)
		}
	}
	return batch.FromBytes(arrow.BinaryTypes.String, offsets, data, validity), nil
}

func stringLeaf() leaf {
	return leaf{schema.Of(schema.String), func(r refs) (arrow.Array, error) {
		offsets, data := gather[string](r)
		return fromText(offsets, data, r.validity)
	}, func(a arrow.Array, r refs) error {
		// Arrays never change, so the strings can share this one's memory.
		offsets, data := batch.Bytes(a)
		text, ends, start := unsafe.String(unsafe.SliceData(data), len(data)), offsets[1:][:len(r.bases)], offsets[0]
		for i, base := range r.bases {
			if base != nil {
				*(*string)(unsafe.Add(base, r.offset)) = text[start:ends[i]]
			}
			start = ends[i]
		}
		return nil
	}}
}

func bytesLeaf() leaf {
	return leaf{schema.Of(schema.Binary), func(r refs) (arrow.Array, error) {
		offsets, data := gather[[]byte](r)
		return batch.FromBytes(arrow.BinaryTypes.Binary, offsets, data, notNil(r)), nil
	}, func(a arrow.Array, r refs) error {
		offsets, data := batch.Bytes(a)
		first := offsets[0]
		data = append([]byte{}, data[first:offsets[a.Len()]]...)
		for i := range r.bases {
			if v := at[[]byte](r, i); v != nil && a.IsValid(i) {
				*v = data[offsets[i]-first : offsets[i+1]-first : offsets[i+1]-first]
			}
		}
		return nil
	}}
}

// textLeaf serves types that have a text form, such as UUIDs and big decimals.
func textLeaf(t reflect.Type) leaf {
	value := func(r refs, i int) textType {
		return reflect.NewAt(t, unsafe.Pointer(at[byte](r, i))).Interface().(textType)
	}
	return leaf{schema.Of(schema.String), func(r refs) (arrow.Array, error) {
		offsets, data := make([]int32, len(r.bases)+1), []byte{}
		for i, base := range r.bases {
			if base != nil {
				text, err := value(r, i).MarshalText()
				if err != nil {
					return nil, err
				}
				data = append(data, text...)
			}
			offsets[i+1] = int32(len(data))
		}
		batch.CheckLength(int64(len(data)))
		return fromText(offsets, data, r.validity)
	}, func(a arrow.Array, r refs) error {
		offsets, data := batch.Bytes(a)
		for i, base := range r.bases {
			if base != nil && a.IsValid(i) {
				if err := value(r, i).UnmarshalText(bytes.Clone(data[offsets[i]:offsets[i+1]])); err != nil {
					return err
				}
			}
		}
		return nil
	}}
}

// converter returns the cast between a Go type's natural form and a column's.
// Only a float may be given an approximate value.
func converter(from, to schema.Type, zone *time.Location) (func(arrow.Array) (arrow.Array, error), error) {
	if from.Kind == schema.String && to.Kind == schema.Variant {
		text := schema.Schema{schema.Column("json", from)}
		parse, err := expr.Scope{Schema: text, Zone: zone}.Bind(expr.Call("parse_json", expr.Column(text, 0)))
		return func(a arrow.Array) (arrow.Array, error) {
			return expr.Eval(parse, batch.New(text, []arrow.Array{a}, a.Len()))
		}, err
	}
	mode := expr.Exact
	if to.Kind == schema.String || to.Kind.IsFloating() && from.Kind == schema.Decimal {
		mode = expr.Explicit
	}
	if !expr.CanConvert(from, to, mode) {
		return nil, errors.ErrUnsupported
	}
	return func(a arrow.Array) (arrow.Array, error) { return expr.Convert(a, from, to, mode, zone) }, nil
}
