// Package debezium reads the change events that Debezium writes as JSON, with or without
// their schema part, as rows for an upsert.
//
// Messages are read twice: [Decoder.Survey] finds the columns of all, and then
// [Decoder.Decode] makes the rows.
package debezium

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/internal/lists"
	"github.com/deltastore/deltastore/schema"
)

// The columns that follow those of the database.
const (
	// PositionColumn orders the events of a key.
	PositionColumn = "_position"
	// UnchangedColumn is there if some event left a value out. It is NULL, or a JSON object
	// whose keys are the columns concerned. Those are NULL in the row, and "" in the object.
	UnchangedColumn = "_unchanged"
)

// Options configure a [Decoder].
type Options struct {
	// Table gives its types to the columns that it has.
	Table schema.Schema
	// Key names the columns that a deletion must have. It has no others.
	Key []string
	// OrderBy, if set, is a field of the event that stands in for its position.
	OrderBy schema.Path
	// Position is the type of the positions that the table holds, or void.
	Position schema.Type
	// FirstChange is the last [Found.FirstChange] of the table, or "".
	FirstChange string
	// Partial takes a column of the table that an event lacks as unchanged, and not as NULL.
	Partial bool
	// CleanNames gives the columns and their fields their [schema.CleanName].
	CleanNames bool
	// DeletedColumn names the last column, which is true in a deletion.
	DeletedColumn string
	Zone          *time.Location
}

// A Decoder reads the events of one table. It is not safe for concurrent use.
type Decoder struct {
	opts   Options
	parser parser
	// found are the columns that the survey has met, and places finds them by any spelling.
	found  []*foundColumn
	places map[string]*foundColumn
	// origin is the database's table.
	origin   string
	position schema.Type
	// states counts the surveyed events that are no deletions.
	states            int
	surveyed, decoded splitter
	// columns are the database's, and all those of the rows. They are set by the survey's end.
	columns, all schema.Schema
}

type foundColumn struct {
	schema.Field
	// states counts the states that have the column, of which lastState is the latest.
	states, lastState int
	hasPlaceholder    bool
}

// NewDecoder returns a decoder that has seen no message.
func NewDecoder(opts Options) *Decoder {
	return &Decoder{opts: opts, places: map[string]*foundColumn{}, position: opts.Position}
}

// each calls do with the events in some lines.
func (d *Decoder) each(s *splitter, lines Lines, do func(*event) error) error {
	return s.each(lines, func(message []byte) error {
		e, err := d.parser.parse(message)
		if e == nil || err != nil {
			return err
		}
		return do(e)
	})
}

// Survey notes the columns of the messages in some lines.
func (d *Decoder) Survey(lines Lines) error { return d.each(&d.surveyed, lines, d.survey) }

func (d *Decoder) survey(e *event) error {
	if err := d.checkOrigin(e); err != nil {
		return err
	}
	if err := d.checkPosition(e); err != nil {
		return err
	}
	if e.op != opDelete {
		d.states++
	}
	for _, m := range e.row() {
		c, err := d.place(m.name)
		if err != nil {
			return err
		}
		isUnchanged := isPlaceholder(m.value)
		if e.op != opDelete && c.lastState != d.states {
			c.lastState = d.states
			c.states++
		}
		c.hasPlaceholder = c.hasPlaceholder || isUnchanged && e.op != opDelete
		if f := e.field(m.name); f != nil {
			c.Type = wider(c.Type, f.deltaType())
		} else if !isUnchanged {
			c.Type = wider(c.Type, inferType(m.value))
		}
	}
	return nil
}

// checkOrigin refuses the events of a second table, whose keys would meet the first's.
func (d *Decoder) checkOrigin(e *event) error {
	table := e.source.text("table")
	if table == "" {
		return nil
	}
	if d.origin != "" && d.origin != table {
		return fmt.Errorf("it is of the table %q, and earlier ones are of %q; merge each table's events alone", table, d.origin)
	}
	d.origin = table
	return nil
}

// checkPosition refuses a position that cannot be compared with the others.
func (d *Decoder) checkPosition(e *event) error {
	p, err := e.position(&d.opts)
	if err != nil {
		return err
	}
	t := schema.Of(schema.String)
	if p.isNumber {
		t = schema.Of(schema.Long)
	}
	if d.position.Kind != schema.Void && !d.position.Equal(t) {
		advice := deltaerr.Advice{deltaerr.LatestBy.Use("just as for the table's first events")}
		return deltaerr.MetadataMismatch.Advise(advice, "its position is a %s, but those before it are %s", t, d.position)
	}
	d.position = t
	if d.opts.OrderBy == nil {
		d.opts.FirstChange = EarlierPlace(d.opts.FirstChange, e.placeAfterCommit(p))
	}
	return nil
}

func (d *Decoder) place(name string) (*foundColumn, error) {
	if c, ok := d.places[name]; ok {
		return c, nil
	}
	for _, own := range []string{PositionColumn, UnchangedColumn, d.opts.DeletedColumn} {
		if strings.EqualFold(name, own) {
			return nil, fmt.Errorf("its row has a column %s, a name that the table needs for itself", name)
		}
	}
	c := d.places[strings.ToLower(name)]
	if c == nil {
		c = &foundColumn{Field: schema.Column(name, schema.Of(schema.Void))}
		d.found = append(d.found, c)
	}
	d.places[name] = c
	d.places[strings.ToLower(name)] = c
	return c, nil
}

// cleanNames renames the columns that the survey has met, if the options say so.
func (d *Decoder) cleanNames() error {
	if !d.opts.CleanNames {
		return nil
	}
	met := lists.Map(d.found, func(c *foundColumn) schema.Field { return c.Field })
	cleaned, err := schema.Schema(met).CleanNames()
	if err != nil {
		return err
	}
	for i, c := range d.found {
		c.Field = cleaned[i]
		d.places[c.Name] = c
	}
	return nil
}

// Found is the outcome of a survey.
type Found struct {
	// Schema has the columns of the rows.
	Schema schema.Schema
	// Untyped names the columns that are left out, as nothing tells their types.
	Untyped []string
	// FirstChange is the earliest known place at which PostgreSQL was streaming, or "". The
	// table must keep it, as it tells the first snapshot from later ones.
	FirstChange string
}

// EndSurvey is called after the last [Decoder.Survey].
func (d *Decoder) EndSurvey() (Found, error) {
	if err := d.surveyed.end(); err != nil {
		return Found{}, err
	}
	if len(d.found) == 0 && d.opts.Table == nil {
		return Found{}, deltaerr.EmptySource.Errorf("the source has no change events, and so no columns for a new table")
	}
	// An event that lacks a column of the key is refused as it is decoded.
	if err := d.cleanNames(); err != nil {
		return Found{}, err
	}
	for _, name := range d.opts.Key {
		if d.opts.Table.Index(name) < 0 {
			continue
		}
		if _, err := d.place(name); err != nil {
			return Found{}, err
		}
	}
	found := Found{FirstChange: d.opts.FirstChange}
	hasUnchanged := false
	for _, c := range d.found {
		f := d.typed(c)
		if f.Type.Kind == schema.Void {
			found.Untyped = append(found.Untyped, f.Name)
			continue
		}
		d.columns = append(d.columns, f)
		hasUnchanged = hasUnchanged || c.hasPlaceholder || c.states < d.states && d.keepsIfAbsent(f.Name)
	}
	if d.position.Kind == schema.Void {
		d.position = schema.Of(schema.String)
	}
	d.all = append(slices.Clip(d.columns), schema.Column(PositionColumn, d.position))
	if hasUnchanged {
		d.all = append(d.all, schema.Column(UnchangedColumn, schema.Of(schema.String)))
	}
	d.all = append(d.all, schema.Column(d.opts.DeletedColumn, schema.Of(schema.Boolean)))
	found.Schema = d.all
	return found, nil
}

func (d *Decoder) keepsIfAbsent(name string) bool {
	return d.opts.Partial && d.opts.Table.Index(name) >= 0
}

// typed returns a column with the table's type or that of its values, which may be void.
func (d *Decoder) typed(c *foundColumn) schema.Field {
	text := schema.Of(schema.String)
	switch i := d.opts.Table.Index(c.Name); {
	case i >= 0:
		return schema.Column(d.opts.Table[i].Name, d.opts.Table[i].Type)
	case c.Type.Kind == schema.Void && c.hasPlaceholder:
		return schema.Column(c.Name, text)
	case c.Type.Kind == schema.Array && c.Type.Contains(schema.Void):
		return schema.Column(c.Name, schema.ArrayOf(text))
	}
	return c.Field
}

// Decode returns the rows of the messages that end in some lines. It must be given all
// that were surveyed, in order.
func (d *Decoder) Decode(lines Lines) (arrow.RecordBatch, error) {
	w := d.newRowWriter()
	if err := d.each(&d.decoded, lines, w.addEvent); err != nil {
		return nil, err
	}
	return w.finish()
}

// FormatUnchanged returns a value of [UnchangedColumn], with its keys in order.
func FormatUnchanged(positions map[string]string) string {
	text, _ := json.Marshal(positions) // Strings cannot fail.
	return string(text)
}

// ParseUnchanged is the reverse of [FormatUnchanged].
func ParseUnchanged(text string) (positions map[string]string, err error) {
	if err := json.Unmarshal([]byte(text), &positions); err != nil {
		return nil, deltaerr.InvalidInputValue.Errorf("the table's column %s holds %.40q, which no change stream wrote", UnchangedColumn, text)
	}
	return positions, nil
}
