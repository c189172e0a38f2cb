package kafka

import (
	"encoding/json"
	"reflect"
	"testing"
	"unicode/utf8"

	"github.com/deltastore/deltastore/internal/debezium"
)

func FuzzMembersOf(f *testing.F) {
	for _, seed := range []string{`{"a":1}`, "{\n\"a\":{\"b\":\"}\\\\\"}\r\n}", `{}{}`, `[{}]`, `{"schema":{},"payload":{"a":1}}`, `{"a":"`,
		`{"schema":{"type":"struct","fields":[{"field":"a","type":"map","keys":{"name":"io.debezium.time.Date"},"values":{"name":"io.debezium.data.VariableScaleDecimal"}}]},"payload":{"a":[[1,{"scale":1,"value":"AQ=="}]]}}`,
		"null", ""} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, value []byte) {
		members, _, err := membersOf(value, new(debezium.Unwrapper))
		if hasLineEnd(members) {
			t.Fatalf("%q takes several lines", members)
		}
		var want, got map[string]any
		if json.Unmarshal(value, &want) != nil || want == nil || !utf8.Valid(value) {
			return
		}
		if _, mayBeWrapped := want["payload"]; mayBeWrapped {
			return
		}
		if err != nil || json.Unmarshal([]byte("{"+string(members)+"}"), &got) != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("got %q and %v", members, err)
		}
	})
}
