package schema

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/deltastore/deltastore/deltaerr"
)

var cleanNames = map[string]string{
	"Order Date": "order_date", " order--date ": "order_date", "orderDate": "order_date", "ORDER_DATE": "order_date",
	"HTTPServer": "http_server", "userIDs": "user_ids", "userID": "user_id", "Q1Sales": "q1_sales", "B2B": "b2b", "Address1": "address1",
	"Customer's name": "customers_name", "a.b/c": "a_b_c", "line\nbreak": "line_break",
	"Größe (m²)": "grosse_m2", "Prénom": "prenom", "Pre\u0301nom": "prenom", "Łódź": "lodz", "İşçi Adı": "isci_adi", "ＩＤ": "id",
	"Дата Заказа": "дата_заказа", "Район": "район", "注文 日": "注文_日", "ग्राहक नाम": "ग्राहक_नाम", "주문 번호": "주문_번호",
	"Tax %": "tax_percent", "# of Items": "number_of_items", "Price ($)": "price_dollar", "Price (€)": "price_euro", "R&D": "r_and_d",
	"2024": "_2024", "2024 Sales": "_2024_sales", "1st": "_1st",
	"": "unnamed", "?": "u003f", " ": "u0020", "🙂": "u1f642",
	"_id": "_id", "_Id": "_id", "_c0": "_c0", "a__b_": "a__b_", "_": "_",
}

func TestCleanName(t *testing.T) {
	for name, want := range cleanNames {
		if got := CleanName(name); got != want {
			t.Errorf("%q gives %q, not %q", name, got, want)
		}
	}
}

// A table's names must survive the next load, and need no column mapping.
func FuzzCleanName(f *testing.F) {
	for name := range cleanNames {
		f.Add(name)
	}
	f.Add("a__ग्राहक_")
	f.Add("\xff_1")
	f.Fuzz(func(t *testing.T, name string) {
		clean := CleanName(name)
		if again := CleanName(clean); again != clean || clean == "" || strings.ContainsAny(clean, " ,;{}()\n\t=") {
			t.Errorf("%q gives %q, and then %q", name, clean, again)
		}
	})
}

func TestCleanNamesAtEveryDepth(t *testing.T) {
	s, _ := Parse("`Ship To` struct<zipCode:string>, Items array<struct<`Unit Price`:int>>, Tags map<string,struct<setBy:int>>")
	got, err := s.CleanNames()
	if want := "ship_to struct<zip_code:string>, items array<struct<unit_price:int>>, tags map<string,struct<set_by:int>>"; err != nil || got.String() != want {
		t.Errorf("got %s, %v", got, err)
	}
	s, _ = Parse("s struct<`a b`:int, aB:int>")
	if _, err := s.CleanNames(); !errors.Is(err, deltaerr.DuplicateColumns) || !strings.Contains(err.Error(), "s.`a b` and s.aB have the same clean name, a_b") {
		t.Errorf("got %v", err)
	}
}

func ExampleCleanName() {
	fmt.Println(CleanName("Order Date"), CleanName("customerID"), CleanName("Größe (%)"), CleanName("2024"))
	// Output: order_date customer_id grosse_percent _2024
}
