package deltaerr_test

import (
	"errors"
	"fmt"
	"io/fs"

	"github.com/deltastore/deltastore/deltaerr"
)

func Example() {
	err := deltaerr.TableNotFound.At(deltaerr.Position{Line: 1, Column: 15}, "no table orders: %w", fs.ErrNotExist)
	fmt.Println(err)
	fmt.Println(errors.Is(err, deltaerr.TableNotFound), errors.Is(err, deltaerr.ErrNotFound), errors.Is(err, fs.ErrNotExist))
	fmt.Println(errors.Is(err, deltaerr.PathNotFound), errors.Is(err, deltaerr.ErrConflict))
	if e, ok := errors.AsType[*deltaerr.Error](err); ok {
		fmt.Println(e.Class.SQLState(), e.Column)
	}
	// Output:
	// [TABLE_OR_VIEW_NOT_FOUND] no table orders: file does not exist (line 1, column 15; SQLSTATE 42P01)
	// true true true
	// false false
	// 42P01 15
}
