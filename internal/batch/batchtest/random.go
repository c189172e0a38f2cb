package batchtest

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/deltastore/deltastore/internal/batch"
	"github.com/deltastore/deltastore/schema"
)

// RandomSchema returns a few nullable columns of any types but void and variant.
func RandomSchema(rng *rand.Rand) schema.Schema { return randomFields(rng, 1+rng.IntN(6), 3) }

func randomFields(rng *rand.Rand, n, depth int) schema.Schema {
	s := make(schema.Schema, n)
	for i := range s {
		s[i] = schema.Column(fmt.Sprint("c", i), RandomType(rng, depth))
	}
	return s
}

// RandomType returns a type that nests at most depth levels.
func RandomType(rng *rand.Rand, depth int) schema.Type {
	if depth > 0 {
		switch rng.IntN(8) {
		case 0:
			return schema.ArrayOf(RandomType(rng, depth-1))
		case 1:
			return schema.MapOf(RandomType(rng, 0), RandomType(rng, depth-1))
		case 2:
			return schema.StructOf(randomFields(rng, 1+rng.IntN(3), depth-1)...)
		}
	}
	kind := schema.Boolean + schema.Kind(rng.IntN(int(schema.TimestampNTZ)))
	if kind == schema.Decimal {
		precision := 1 + rng.IntN(schema.MaxPrecision)
		return schema.DecimalOf(precision, rng.IntN(precision+1))
	}
	return schema.Of(kind)
}

// Random returns n rows of s, rich in repeats, NULLs and extreme values. The
// keys of one map may repeat.
func Random(rng *rand.Rand, s schema.Schema, n int) arrow.RecordBatch {
	return batch.New(s, randomColumns(rng, s, n), n)
}

func randomColumns(rng *rand.Rand, s schema.Schema, n int) []arrow.Array {
	columns := make([]arrow.Array, len(s))
	for i, f := range s {
		// A slice, so that code which forgets the offset fails.
		skip := rng.IntN(3)
		columns[i] = batch.Slice(randomArray(rng, f, skip+n), skip, skip+n)
	}
	return columns
}

func randomArray(rng *rand.Rand, f schema.Field, n int) arrow.Array {
	t, dt := f.Type, f.Type.Arrow()
	var validity []byte
	if f.Nullable {
		validity = randomBits(rng, n, oneOf(rng, 1, 1, 0.9, 0.9, 0.5, 0.1, 0))
	}
	switch t.Kind {
	case schema.Boolean:
		return batch.FromBits(n, randomBits(rng, n, 0.5), validity)
	case schema.Byte:
		return batch.FromValues(dt, integers[int8](rng, n, math.MinInt8, math.MaxInt8), validity)
	case schema.Short:
		return batch.FromValues(dt, integers[int16](rng, n, math.MinInt16, math.MaxInt16), validity)
	case schema.Integer:
		return batch.FromValues(dt, integers[int32](rng, n, math.MinInt32, math.MaxInt32), validity)
	case schema.Long:
		return batch.FromValues(dt, integers[int64](rng, n, math.MinInt64, math.MaxInt64), validity)
	case schema.Date: // Years 0001 to 9999, as for timestamps.
		return batch.FromValues(dt, integers[int32](rng, n, -719162, 2932896), validity)
	case schema.Timestamp, schema.TimestampNTZ:
		return batch.FromValues(dt, integers[int64](rng, n, -62135596800_000000, 253402300799_999999), validity)
	case schema.Float:
		return batch.FromValues(dt, floats[float32](rng, n), validity)
	case schema.Double:
		return batch.FromValues(dt, floats[float64](rng, n), validity)
	case schema.Decimal:
		return batch.FromValues(dt, decimals(rng, n, t.Precision), validity)
	case schema.String, schema.Binary:
		offsets, data := make([]int32, n+1), []byte{}
		for i := range n {
			data = append(data, strings.Repeat(oneOf(rng, "a", "b", "é", "😀", " ", "\U0010FFFF"), oneOf(rng, 0, 1, 1, 2, 40))...)
			data = append(data, oneOf(rng, "", "", fmt.Sprint(rng.IntN(1000)))...)
			offsets[i+1] = int32(len(data))
		}
		return batch.FromBytes(dt, offsets, data, validity)
	case schema.Struct:
		return batch.FromStruct(dt, n, randomColumns(rng, t.Fields, n), validity)
	case schema.Array, schema.Map:
		offsets := make([]int32, n+1)
		for i := range n {
			offsets[i+1] = offsets[i] + rng.Int32N(4)
		}
		children := randomColumns(rng, t.Fields, int(offsets[n]))
		if t.Kind == schema.Map {
			children[0] = batch.FromStruct(dt.(*arrow.MapType).Elem(), int(offsets[n]), children, nil)
		}
		return batch.FromList(dt, offsets, children[0], validity)
	default:
		return batch.Nulls(dt, n)
	}
}

func oneOf[T any](rng *rand.Rand, choices ...T) T { return choices[rng.IntN(len(choices))] }

func randomBits(rng *rand.Rand, n int, density float64) []byte {
	bits := batch.NewBitmap(n)
	for i := range n {
		bitutil.SetBitTo(bits, i, rng.Float64() < density)
	}
	return bits
}

func integers[T int8 | int16 | int32 | int64](rng *rand.Rand, n int, lo, hi T) []T {
	values := make([]T, n)
	for i := range values {
		small := T(rng.IntN(11) - 5)
		values[i] = oneOf(rng, small, small, small, lo, hi, T(rng.Int64N(int64(hi))), T(-rng.Int64N(-int64(lo+1))))
	}
	return values
}

func floats[T float32 | float64](rng *rand.Rand, n int) []T {
	values := make([]T, n)
	for i := range values {
		small := float64(rng.IntN(11)-5) / 2
		values[i] = T(oneOf(rng, small, small, small, rng.NormFloat64()*1e9, oneOf(rng, math.NaN(), math.Inf(1), math.Inf(-1), math.Copysign(0, -1))))
	}
	return values
}

func decimals(rng *rand.Rand, n, precision int) []decimal128.Num {
	values := make([]decimal128.Num, n)
	for i := range values {
		for range oneOf(rng, 1, 1, precision) {
			values[i] = values[i].Mul(decimal128.FromU64(10)).Add(decimal128.FromU64(rng.Uint64N(10)))
		}
		values[i] = oneOf(rng, values[i], values[i].Negate())
	}
	return values
}
