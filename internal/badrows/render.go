package badrows

import (
	"github.com/apache/arrow-go/v18/arrow"

	"github.com/deltastore/deltastore/internal/batch"
	"github.com/deltastore/deltastore/internal/expr"
)

// A Renderer gives a text to a row that never had one.
type Renderer struct{ toJSON *expr.Expr }

// NewRenderer returns that of the rows of a scope.
func NewRenderer(scope expr.Scope) (*Renderer, error) {
	var fields []*expr.Expr
	for i, f := range scope.Schema {
		fields = append(fields, text(f.Name), expr.Column(scope.Schema, i))
	}
	// By default NULLs are left out, and times are cut to milliseconds.
	options := expr.Call("map",
		text("ignoreNullFields"), text("false"),
		text("timestampFormat"), text("yyyy-MM-dd'T'HH:mm:ss.SSSSSSXXX"),
		text("timestampNTZFormat"), text("yyyy-MM-dd'T'HH:mm:ss.SSSSSS"))
	toJSON, err := scope.Bind(expr.Call("to_json", expr.Call("named_struct", fields...), options))
	return &Renderer{toJSON: toJSON}, err
}

func text(s string) *expr.Expr {
	literal, _ := expr.Lit(s) // A string cannot fail.
	return literal
}

// JSON returns a batch of one row as an object.
func (r *Renderer) JSON(row arrow.RecordBatch) ([]byte, error) {
	objects, err := expr.Eval(r.toJSON, row)
	if err != nil {
		return nil, err
	}
	offsets, data := batch.Bytes(objects)
	return data[offsets[0]:offsets[1]], nil
}
