// Package carried takes a value of an internal type through a public struct. Embedded
// there under an unexported name, a [Value] is copied with the struct, and shows in
// none of its API.
package carried

// A Value holds a T, which is zero until it is put.
type Value[T any] struct{ value T }

func (v *Value[T]) slot() *T { return &v.value }

// A Holder is a pointer to a struct that embeds a [Value].
type Holder[T any] interface{ slot() *T }

// Put sets what a struct carries.
func Put[T any](h Holder[T], value T) { *h.slot() = value }

// Get returns what a struct carries.
func Get[T any](h Holder[T]) T { return *h.slot() }
