package postgres

import (
	"strings"
	"testing"

	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/internal/lists"
	tt "github.com/deltastore/deltastore/internal/tabletest"
)

func TestSelection(t *testing.T) {
	var all []listed
	for _, name := range []string{"public/orders", "public/Orders", "public/tmp_1", `public/a.b,"c"*`, "sales/orders", "public/view"} {
		schema, table, _ := strings.Cut(name, "/")
		all = append(all, listed{Schema: schema, Name: table, SQL: name, Plain: table != "view"})
	}
	for from, want := range map[string]string{
		"ORDERS":                 "public/orders",
		`"Orders"`:               "public/Orders",
		"sales.orders, orders":   "public/orders sales/orders",
		"*.order?":               "public/orders sales/orders",
		`*,!tmp_*,!"a.b,""c""*"`: "public/orders public/Orders",
		"view":                   "public/view",
		`"O"*`:                   "public/Orders",
	} {
		chosen := tt.Must(tt.Must(parseSelection([]string{from}))(t).choose(all))(t)
		tt.Same(t, from, strings.Join(lists.Map(chosen, func(l listed) string { return l.SQL }), " "), want)
	}
	for _, from := range []string{"", "a,", "a.b.c", `"open`, ".a", `""`, "!"} {
		_, err := parseSelection([]string{from})
		tt.WantError(t, err, deltaerr.InvalidArgument)
	}
	for from, message := range map[string]string{"v*": "has no table v*", "sales.tmp_1": "did you mean public/tmp_1"} {
		_, err := tt.Must(parseSelection([]string{from}))(t).choose(all)
		tt.WantError(t, err, deltaerr.TableNotFound, message)
	}
}

func TestNameInDatabase(t *testing.T) {
	for name, want := range map[string]string{"orders": "orders", "OrderItems": "orderitems", "_a__b": "_a__b", "Order Items": "order_items", "a/../b": "a_b"} {
		tt.Same(t, name, nameInDatabase(name), want)
	}
}

// Any name, in quotes, selects just itself.
func FuzzSelection(f *testing.F) {
	f.Add(`a."b""c",!*`)
	f.Fuzz(func(t *testing.T, text string) {
		_, _ = parseSelection([]string{text})
		if text == "" || strings.ContainsRune(text, 0) || strings.ToValidUTF8(text, "") != text {
			return
		}
		all := []listed{{Schema: text, Name: text, Plain: true}, {Schema: text, Name: text + "x", Plain: true}}
		tt.Same(t, "chosen", tt.Must(tt.Must(parseSelection([]string{quote(text, text)}))(t).choose(all))(t), all[:1])
	})
}
