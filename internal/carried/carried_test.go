package carried

import "testing"

func TestAValueIsCopiedWithItsStruct(t *testing.T) {
	type hidden = Value[string]
	type options struct{ hidden }
	var first options
	Put(&first, "one")
	second := first
	Put(&first, "two")
	if a, b := Get(&first), Get(&second); a != "two" || b != "one" {
		t.Errorf("the struct has %q, and its copy %q", a, b)
	}
}
