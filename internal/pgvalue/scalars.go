package pgvalue

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"math"

	"github.com/deltastore/deltastore/internal/batch"
	"github.com/deltastore/deltastore/internal/fileformat/raw"
	"github.com/deltastore/deltastore/internal/scalar"
)

// asItIs does not check for UTF-8, as the server has done so for that client encoding.
func asItIs(b *batch.Builder, value []byte) error {
	b.Bytes(value)
	return nil
}

func boolText(b *batch.Builder, value []byte) error {
	if string(value) != "t" && string(value) != "f" {
		return errMalformed
	}
	b.Bool(value[0] == 't')
	return nil
}

func boolBinary(b *batch.Builder, value []byte) error {
	if len(value) != 1 {
		return errMalformed
	}
	b.Bool(value[0] != 0)
	return nil
}

func integerText(bits int) decoder {
	return func(b *batch.Builder, value []byte) error {
		n, ok := scalar.ParseInt(raw.View(value), bits)
		if !ok {
			return errMalformed
		}
		b.Int(n)
		return nil
	}
}

func int16At(data []byte) int { return int(int16(binary.BigEndian.Uint16(data))) }

func int32At(data []byte) int { return int(int32(binary.BigEndian.Uint32(data))) }

func int64At(data []byte) int64 { return int64(binary.BigEndian.Uint64(data)) }

func int2Binary(b *batch.Builder, value []byte) error {
	if len(value) != 2 {
		return errMalformed
	}
	b.Int(int64(int16At(value)))
	return nil
}

func int4Binary(b *batch.Builder, value []byte) error {
	if len(value) != 4 {
		return errMalformed
	}
	b.Int(int64(int32At(value)))
	return nil
}

func int8Binary(b *batch.Builder, value []byte) error {
	if len(value) != 8 {
		return errMalformed
	}
	b.Int(int64At(value))
	return nil
}

func oidBinary(b *batch.Builder, value []byte) error {
	if len(value) != 4 {
		return errMalformed
	}
	b.Int(int64(binary.BigEndian.Uint32(value)))
	return nil
}

// Text does not tell one NaN from another, so all become Java's.
const floatNaN, doubleNaN = 0x7fc00000, 0x7ff8000000000000

func addFloat(b *batch.Builder, f float32) {
	if math.IsNaN(float64(f)) {
		b.Int(floatNaN)
		return
	}
	b.Int(int64(math.Float32bits(f)))
}

func addDouble(b *batch.Builder, f float64) {
	if math.IsNaN(f) {
		b.Int(doubleNaN)
		return
	}
	b.Int(int64(math.Float64bits(f)))
}

func float4Text(b *batch.Builder, value []byte) error {
	f, ok := scalar.ParseFloat(raw.View(value), 32)
	if !ok {
		return errMalformed
	}
	addFloat(b, float32(f))
	return nil
}

func float8Text(b *batch.Builder, value []byte) error {
	f, ok := scalar.ParseFloat(raw.View(value), 64)
	if !ok {
		return errMalformed
	}
	addDouble(b, f)
	return nil
}

func float4Binary(b *batch.Builder, value []byte) error {
	if len(value) != 4 {
		return errMalformed
	}
	addFloat(b, math.Float32frombits(binary.BigEndian.Uint32(value)))
	return nil
}

func float8Binary(b *batch.Builder, value []byte) error {
	if len(value) != 8 {
		return errMalformed
	}
	addDouble(b, math.Float64frombits(binary.BigEndian.Uint64(value)))
	return nil
}

func byteaText(b *batch.Builder, value []byte) error {
	digits, isHex := bytes.CutPrefix(value, []byte(`\x`))
	buffer, err := hex.AppendDecode(b.Buffer(), digits)
	if !isHex || err != nil {
		return errMalformed
	}
	b.Appended(buffer)
	return nil
}

func uuidBinary(b *batch.Builder, value []byte) error {
	if len(value) != 16 {
		return errMalformed
	}
	b.Appended(scalar.AppendUUID(b.Buffer(), [16]byte(value)))
	return nil
}
