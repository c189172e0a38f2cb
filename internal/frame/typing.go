package frame

import (
	"github.com/deltastore/deltastore/internal/bind"
	"github.com/deltastore/deltastore/internal/chars"
	"github.com/deltastore/deltastore/internal/expr"
	"github.com/deltastore/deltastore/internal/fileformat"
	"github.com/deltastore/deltastore/internal/filetext"
	"github.com/deltastore/deltastore/internal/plan"
	"github.com/deltastore/deltastore/schema"
)

// Some leaves of a frame have no types of their own, and can take those of the table
// that their rows are headed for: text files, slices of Go values, and a parameter
// that is a whole column. Which of their columns goes where shows only in the bound
// plan, and binding needs their types. So a frame is first bound on trial, as if each
// column went to its namesake. That is nearly always so, and then the trial stands.
// Otherwise its plan tells what each leaf should take, and the frame is bound again.
//
// A text file takes the table's types only in a plain load, where each of its rows
// is stored and nothing looks at the value on its way. Then the types cannot change
// which rows there are, and a value that does not parse would fail the load anyway.
// Anywhere else the file has the types that it has in a query on its own, and what is
// stored is parsed from its text afterwards; see package filetext.

// A typing says what the leaves take in one binding of a frame. The zero value is
// that of rows that are headed nowhere.
type typing struct {
	// table is the consumer's columns, for what a file leaves open.
	table schema.Schema
	// isTrial tells that the plan may be thrown away.
	isTrial bool
	// byName gives every leaf the types of table. Otherwise it has those under its key.
	byName bool
	types  map[any]schema.Schema
	// guess, if set, lets the survey of a file stop early.
	guess *fileformat.Guess
	// kept are the files that an earlier binding opened in the way that this one wants.
	kept map[any]*fileformat.Source
}

func (t typing) typesOf(key any) schema.Schema {
	if t.byName {
		return t.table
	}
	return t.types[key]
}

// A leaf is one that a binding has met.
type leaf struct {
	// key is the same in every binding.
	key any
	// node is the leaf's plan, and files is set if that reads files.
	node  *plan.Node
	files *fileformat.Source
	// constant is set in place of node for a parameter, and name is its column's.
	constant *expr.Expr
	name     string
}

func (a *action) addLeaf(l leaf) {
	if !a.isDetached {
		a.leaves = append(a.leaves, l)
	}
}

// parameterFor returns the value of a column that a step adds. If that is a parameter,
// it takes the form that the consumer would store; see [expr.Parameter].
func (a *action) parameterFor(name string, value *expr.Expr) *expr.Expr {
	if !value.IsParameter() {
		return value
	}
	form := value
	types := a.typing.typesOf(value)
	if i := types.Index(name); i >= 0 {
		form = value.For(types[i].Type)
	}
	a.addLeaf(leaf{key: value, constant: form, name: name})
	return form
}

// detached runs do for a part of the frame whose rows must not depend on where they
// are headed, such as those that a cache keeps for later actions.
func (a *action) detached(do func() error) error {
	outer, wasDetached := a.typing, a.isDetached
	a.typing = typing{}
	a.isDetached = true
	defer func() {
		a.typing = outer
		a.isDetached = wasDetached
	}()
	return do()
}

// A binding is a frame's relation under one typing.
type binding struct {
	relation bind.Relation
	// table has the consumer's columns, under the relation's names for them.
	table schema.Schema
	// statement is set if the consumer has one, and the relation has guessed types.
	statement *filetext.Binding
}

// bindWith binds f anew, on the same versions of its tables as before.
func (a *action) bindWith(f *Frame, t typing) (binding, error) {
	a.typing = t
	a.leaves = nil
	a.files = nil
	a.gaps = nil
	a.failedToOpen = false
	clear(a.built)
	r, err := a.relation(f)
	if err == nil && a.consumer.Sieve != nil && !a.consumer.JSONAsLines {
		r, err = a.ShowingRecords(r)
	}
	if err != nil {
		return binding{}, err
	}
	own := r.Schema()
	given, err := a.givenNames(own)
	if err != nil {
		return binding{}, err
	}
	b := binding{relation: r, table: inOwnNames(a.consumer.Columns, own, given)}
	hasGuesses := schema.StructOf(own...).IsGuessed()
	if a.consumer.Statement == nil || !hasGuesses {
		return b, nil
	}
	b.statement = filetext.NewBinding(given)
	return b, a.consumer.Statement(b.statement, a.qualifiersOf(r))
}

// bindForConsumer binds f with the types that each leaf should take. If guess is not
// nil, a plain load may use it, and it says afterwards whether that happened.
func (a *action) bindForConsumer(f *Frame, guess *fileformat.Guess) (binding, error) {
	table := chars.AsStored(a.consumer.Columns) // Files and slices take its types, but pad no char.
	if len(table) == 0 && guess == nil {
		return a.bindWith(f, typing{})
	}
	b, err := a.bindWith(f, typing{table: table, isTrial: true, byName: true, guess: guess})
	if err != nil && len(table) > 0 && isFaultOfRows(err) && !a.typing.hasGuessed() {
		b, err = a.bindUntyped(f, err)
	}
	if err != nil {
		return binding{}, err
	}
	if err := a.checkHeaders(b.relation); err != nil {
		return binding{}, err
	}
	final, differs := a.typingFor(b, guess)
	if differs {
		return a.bindWith(f, final)
	}
	for _, files := range a.files {
		files.TellSurvey(a.ctx)
	}
	return b, nil
}

func (t typing) hasGuessed() bool { return t.guess != nil && t.guess.Made }

// bindUntyped is the second trial, for a frame that makes no sense with the table's
// names and types. If it is a plain load after all, or makes no sense either way, a
// file's fault with them is the one to report.
func (a *action) bindUntyped(f *Frame, withTable error) (binding, error) {
	wasFaultOfFile := a.failedToOpen
	b, err := a.bindWith(f, typing{isTrial: true})
	switch {
	case err != nil && (wasFaultOfFile || a.failedToOpen):
		return binding{}, withTable
	case err == nil && wasFaultOfFile && (f.isFiles || b.relation.Plan().Operators() == 1):
		return binding{}, withTable
	}
	return b, err
}

// typingFor returns what the leaves of a trial should take, and whether one of them
// took something else.
func (a *action) typingFor(b binding, guess *fileformat.Guess) (final typing, differs bool) {
	if len(a.leaves) == 0 {
		return typing{}, false
	}
	trial := a.typing
	final = typing{table: trial.table, types: a.copiedTypes(b), kept: map[any]*fileformat.Source{}}
	load := a.plainLoadOf(b)
	a.parsedEarly = len(load.types) > 0
	maySample := false
	for _, l := range a.leaves {
		if l.files != nil {
			final.types[l.key] = nil
		}
		isLoaded := l.files != nil && l.node == load.node
		if isLoaded {
			final.types[l.key] = load.types
			maySample = load.readsAll
		}
		wronglySampled := l.files != nil && l.files.IsSampled() && (!isLoaded || !load.readsAll)
		if wronglySampled || !l.takesSame(trial.typesOf(l.key), final.types[l.key]) {
			differs = true
		} else if l.files != nil {
			final.kept[l.key] = l.files
		}
	}
	switch {
	case maySample:
		final.guess = guess
	case guess != nil:
		guess.Made = false
	}
	return final, differs
}

// takesSame reports whether two lists of types come to the same for the leaf's columns.
func (l leaf) takesSame(a, b schema.Schema) bool {
	inA, inB := a.Indexer(), b.Indexer()
	isSame := func(name string) bool {
		i, j := inA(name), inB(name)
		return i < 0 && j < 0 || i >= 0 && j >= 0 && a[i].Type.Equal(b[j].Type)
	}
	if l.node == nil {
		return isSame(l.name)
	}
	for _, f := range l.node.Schema() {
		if hasOwnType := l.files != nil && !f.Type.IsGuessed(); !hasOwnType && !isSame(f.Name) {
			return false
		}
	}
	return true
}
