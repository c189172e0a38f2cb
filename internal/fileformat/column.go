package fileformat

import (
	"github.com/deltastore/deltastore/internal/fileformat/notation"
	"github.com/deltastore/deltastore/internal/fileformat/raw"
	"github.com/deltastore/deltastore/internal/fileformat/sniff"
	"github.com/deltastore/deltastore/schema"
)

// blockCells is how many cells are cut before they are surveyed or parsed, so
// that they and their text are still in cache.
const blockCells = 8192

// A column is a node of the tree that records are cut into. The root is a
// struct whose fields are the file's columns.
type column struct {
	// Column holds the type, and what the survey makes of the values. While the type
	// is void, the survey adds children as it meets them.
	sniff.Column
	name   string
	parent *column
	// fields are an object's children, and elements an array's or a map's.
	fields, elements []*column
	byName           map[string]*column
	// width counts the columns that take a cell whenever this one does.
	width int
	// ignored columns are cut, but neither surveyed nor parsed.
	ignored bool

	// key is how JSON last spelled the name, and
	// first and next are the fields that came first and after this one then.
	key         keySpelling
	first, next *column

	cells []raw.Cell
	// leftOut marks a JSON field that no file gives a type.
	leftOut bool
	// noted tells that the column has had its one note.
	noted bool
	// originKey is set by the survey, and copied for the load.
	originKey originKey
	// The load sets these. isDeclared tells that the type was not inferred.
	isDeclared bool
	parser     *notation.Parser
	builder    builder
}

func foldedPositions(s schema.Schema) map[string]int {
	positions := make(map[string]int, len(s))
	for i, f := range s {
		positions[raw.Fold(f.Name)] = i
	}
	return positions
}

// newRoot returns a tree whose columns, once added, take their types from s.
func newRoot(s schema.Schema) *column {
	return &column{Column: sniff.Column{Type: schema.StructOf(s...)}, width: 1}
}

// field returns the field with this name, or nil.
func (c *column) field(name string) *column {
	if c == nil {
		return nil
	}
	if f, ok := c.byName[name]; ok {
		return f
	}
	return c.byName[raw.Fold(name)]
}

// addField adds a field, with the type and spelling that c's type gives it.
func (c *column) addField(name string) *column {
	f := &column{name: name, parent: c, width: 1}
	folded := raw.Fold(name)
	if i := c.declaredField(name, folded); i >= 0 {
		f.name, f.Type = c.Type.Fields[i].Name, c.Type.Fields[i].Type
	}
	if c.byName == nil {
		c.byName = map[string]*column{}
	}
	c.fields = append(c.fields, f)
	c.byName[name] = f
	c.byName[folded] = f
	c.widen(1)
	return f
}

// widen counts more fields of c. An object above takes a cell for them too, up to the
// array or map that holds it.
func (c *column) widen(fields int) {
	for p := c; p != nil; p = p.parent {
		p.width += fields
		if p.isElement() {
			break
		}
	}
}

func (c *column) declaredField(name, folded string) int {
	// Fields mostly come in the declared order, which saves a search of a wide schema.
	if next := len(c.fields); next < len(c.Type.Fields) && c.Type.Fields[next].Name == name {
		return next
	}
	if i := c.Type.Fields.Index(name); i >= 0 {
		return i
	}
	return c.Type.Fields.Index(folded)
}

// element returns the column of an array's elements, or a map's keys or values.
func (c *column) element(i int) *column {
	for len(c.elements) <= i {
		e := &column{name: "element", parent: c, width: 1}
		if c.Type.Kind != schema.Void {
			f := c.Type.Fields[len(c.elements)]
			e.name, e.Type = f.Name, f.Type
		}
		c.elements = append(c.elements, e)
	}
	return c.elements[i]
}

func (c *column) isElement() bool {
	if c.parent == nil {
		return false
	}
	elements := c.parent.elements
	return len(elements) > 0 && (elements[0] == c || elements[len(elements)-1] == c)
}

func (c *column) path() schema.Path {
	if c.parent == nil {
		return nil
	}
	return c.parent.path().Child(c.name)
}

// pad appends absent cells until there are n.
func (c *column) pad(n int) {
	if missing := n - len(c.cells); missing > 0 {
		c.cells = append(c.cells, make([]raw.Cell, missing)...)
	}
}

// walk visits c and the columns below it, parents first.
func (c *column) walk(visit func(*column)) {
	visit(c)
	for _, f := range c.fields {
		f.walk(visit)
	}
	for _, e := range c.elements {
		e.walk(visit)
	}
}

// pair is like walk, and also passes each column's namesake below final, which
// has its type. It does not enter a column that is read as text.
func (c *column) pair(final *column, visit func(c, final *column)) {
	visit(c, final)
	if !final.Type.Kind.IsNested() {
		return
	}
	for _, f := range c.fields {
		f.pair(final.field(f.name), visit)
	}
	for i, e := range c.elements {
		e.pair(final.elements[i], visit)
	}
}

// endBlock drops the cells of c and of the columns below it, and counts them.
func (c *column) endBlock() (cells int) {
	c.walk(func(c *column) {
		cells += len(c.cells)
		c.cells = c.cells[:0]
	})
	return cells
}

func (c *column) count() (n int) {
	c.walk(func(*column) { n++ })
	return n
}

// merge adds what the survey learnt of other, matching fields by name.
func (c *column) merge(other *column) {
	c.Merge(&other.Column)
	for _, f := range other.fields {
		own := c.field(f.name)
		if own == nil {
			own = c.addField(f.name)
		}
		own.merge(f)
	}
	for i, e := range other.elements {
		c.element(i).merge(e)
	}
}
