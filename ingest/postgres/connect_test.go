package postgres

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"reflect"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/ingest"
	tt "github.com/deltastore/deltastore/internal/tabletest"
)

func TestNoPartOfAPasswordIsShown(t *testing.T) {
	for url, valid := range map[string]bool{
		"postgres://u:dummy@127.0.0.1/db":                 true,
		"postgres://u:a%40%2Fdummy@127.0.0.1/db":          true,
		"postgres://127.0.0.1/db?password=dummy":          true,
		"host=127.0.0.1 password=a@b@dummy":               true,
		"postgres://u:a@dummy@127.0.0.1/db":               false,
		"postgres://u:1/dummy@127.0.0.1/db":               false,
		"postgres://u:1/dummy?a=b@127.0.0.1/db":           false,
		"postgres://dummy:1?a=b@127.0.0.1/db":             false,
		"postgres://dummy:1#a@127.0.0.1/db":               false,
		"postgres://u:%dummy@127.0.0.1/db":                false,
		"postgres://u:dummy@127.0.0.1:port/db":            false,
		"postgres://127.0.0.1/db?password=a&dummy":        false,
		"postgres://u:dummy@127.0.0.1/db?sslmode=perhaps": false,
		"host=127.0.0.1 password='a dummy":                false,
	} {
		source, err := New(url, Options{})
		tt.Same(t, url+" is valid", err == nil, valid)
		if shown := fmt.Sprintf("%v %+v", source, err); strings.Contains(shown, "dummy") {
			t.Errorf("%s is shown as %s", url, shown)
		}
	}
}

func TestNamesThatACommandCannotTakeAreRefused(t *testing.T) {
	for _, options := range []Options{{Slot: "Upper"}, {Slot: "a b"}, {Slot: "1st"}, {Slot: strings.Repeat("a", 64)}, {Publication: strings.Repeat("é", 32)}} {
		_, err := New("postgres://127.0.0.1/db", options)
		tt.WantError(t, err, deltaerr.InvalidArgument)
	}
}

func TestOnlyFailuresOfTheConnectionPass(t *testing.T) {
	passing := reflect.TypeOf(ingest.Passing(io.EOF))
	for err, passes := range map[error]bool{
		io.EOF: true,
		&net.OpError{Op: "read", Err: errors.New("reset")}: true,
		&pgconn.PgError{Code: "57P03"}:                     true,
		&pgconn.PgError{Code: objectInUse}:                 true,
		&pgconn.PgError{Code: "28P01"}:                     false,
		&pgconn.PgError{Code: insufficientPrivilege}:       false,
		context.Canceled:                                   false,
		deltaerr.CannotResume.Errorf("restored"):           false,
	} {
		got := classify(fmt.Errorf("reading: %w", err))
		tt.Same(t, err.Error()+" passes", reflect.TypeOf(got) == passing, passes)
		tt.Same(t, err.Error()+" is the source's end", errors.Is(got, io.EOF), false)
	}
}

func TestAdviceNamesWhatExists(t *testing.T) {
	for _, option := range deltaerr.Options() {
		name, ours := strings.CutPrefix(option.String(), "postgres.")
		_, isField := reflect.TypeFor[Options]().FieldByName(strings.TrimPrefix(name, "Options."))
		_, isMethod := reflect.TypeFor[*Source]().MethodByName(strings.TrimPrefix(name, "Source."))
		if ours && !isField && !isMethod {
			t.Errorf("the package lacks %s", option)
		}
	}
}
