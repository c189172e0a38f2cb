package write

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/internal/chars"
	"github.com/deltastore/deltastore/internal/commit"
	"github.com/deltastore/deltastore/internal/env"
	"github.com/deltastore/deltastore/internal/expr"
	"github.com/deltastore/deltastore/internal/sidestate"
	"github.com/deltastore/deltastore/schema"
	"github.com/deltastore/deltastore/txlog"
)

const (
	// MappingKey is the table property that turns column mapping on.
	MappingKey = "delta.columnMapping.mode"
	// maxClustering is Spark's limit on clustering columns.
	maxClustering = 4
)

// A Target is the table as a commit will leave it.
type Target struct {
	Layout *txlog.Layout
	// Metadata and Domains go in the commit. They are nil if nothing changes.
	Metadata *txlog.Metadata
	Domains  []txlog.DomainMetadata
	// Txns empty the side state of a table that is replaced.
	Txns []txlog.SetTransaction
	// MappedFor, if set, is the column whose name made a new table map its columns.
	MappedFor schema.Path

	metadata txlog.Metadata // Changed or not.
}

// Current returns the table as it is.
func Current(snap *txlog.Snapshot) Target {
	return Target{Layout: snap.Layout(), metadata: snap.Metadata()}
}

// NewTarget returns the table with other metadata and these clustering columns,
// having checked that all its rules can be kept. snap is nil for a new table.
func NewTarget(e *env.Env, snap *txlog.Snapshot, m txlog.Metadata, clusterBy []schema.Path) (Target, error) {
	layout, err := txlog.NewLayout(m)
	if err != nil {
		return Target{}, err
	}
	// The protocol alone can ask for this, and the metadata does not show that.
	if snap != nil && snap.Supports(txlog.MaterializePartitionColumns) {
		layout.Config.MaterializePartitions = true
	}
	t := Target{Layout: layout, Metadata: &m, metadata: m}
	// Some writers allow any name without column mapping. Their tables can still
	// change in other ways.
	if snap == nil || m.SchemaString != snap.Metadata().SchemaString {
		if err := layout.CheckNames(); err != nil {
			return Target{}, err
		}
	}
	if err := validate(e, snap, layout); err != nil {
		return Target{}, err
	}
	return t, t.cluster(snap, clusterBy)
}

func validate(e *env.Env, snap *txlog.Snapshot, layout *txlog.Layout) error {
	for path, f := range layout.Schema.All() {
		switch generated := f.Text(schema.GenerationKey) != ""; {
		case len(path) > 1 && (generated || IsIdentity(f) || f.Text(schema.DefaultKey) != ""):
			return deltaerr.UnsupportedFeature.Errorf("%s is nested, and only a top-level column can be generated or have a default", path)
		case IsIdentity(f) && layout.IsPartition(f.Name):
			return deltaerr.InvalidIdentity.Errorf("identity column %s cannot be a partition column", path)
		case generated && (f.Text(schema.DefaultKey) != "" || f.Type.Contains(schema.Variant)):
			return deltaerr.InvalidGeneratedColumn.Errorf("generated column %s can neither have a default nor be a variant", path)
		case f.Type.Kind == schema.Variant && !strings.EqualFold(cmp.Or(f.Text(schema.DefaultKey), "null"), "null"):
			return deltaerr.InvalidDefault.Errorf("variant column %s can default only to NULL", path)
		}
	}
	filler, err := NewFiller(e, layout)
	if err != nil {
		return err
	}
	for i, f := range layout.Schema {
		had := func(old schema.Field) bool {
			return old.Text(schema.DefaultKey) == f.Text(schema.DefaultKey) && old.Type.Equal(f.Type)
		}
		if err := filler.unusable[i]; err != nil && (snap == nil || !slices.ContainsFunc(snap.Schema(), had)) {
			return err
		}
	}
	_, err = Checks(e, layout)
	return err
}

func (t *Target) cluster(snap *txlog.Snapshot, columns []schema.Path) error {
	var before string
	if snap != nil {
		before, _ = snap.Domain(txlog.ClusteringDomain)
	}
	// The feature alone makes a table clustered, by no column.
	asked := HasProperty(t.metadata.Configuration, "delta.feature."+string(txlog.Clustering))
	if len(columns) == 0 && before == "" && !asked {
		return nil
	}
	if len(columns) > maxClustering {
		return deltaerr.InvalidClustering.Errorf("a table clusters by at most %d columns, not %d", maxClustering, len(columns))
	}
	// A table that another engine left with both can still change.
	if len(t.Layout.PartitionColumns) > 0 && (asked || before != "" && len(snap.PartitionColumns()) == 0) {
		return deltaerr.InvalidClustering.Errorf("a table that has the feature clustering cannot be partitioned; write a new table without it")
	}
	domain, err := t.Layout.Cluster(columns)
	if err != nil {
		return err
	}
	layout := *t.Layout
	layout.ClusteringColumns = nil
	for _, path := range columns {
		_, path, _ = layout.Schema.Resolve(path)
		if slices.ContainsFunc(layout.ClusteringColumns, func(p schema.Path) bool { return slices.Equal(p, path) }) {
			return deltaerr.DuplicateColumns.Errorf("clustering column %s is named twice", path)
		}
		layout.ClusteringColumns = append(layout.ClusteringColumns, path)
	}
	t.Layout = &layout
	if domain.Configuration != before {
		t.Domains = []txlog.DomainMetadata{domain}
	}
	return nil
}

// A Definition describes a new table.
type Definition struct {
	// Schema carries defaults, generation expressions and identities as the
	// protocol's field metadata, and Properties carry CHECK constraints.
	Schema      schema.Schema
	PartitionBy []string
	ClusterBy   []schema.Path
	Properties  map[string]string
	Comment     string
	// IsPlaceholder asks for a new table that has no columns until a write adds some.
	IsPlaceholder bool
}

// Define returns a new table, or one that replaces snap if that is not nil.
// Unless the properties say otherwise, it maps columns if a name such as
// `Order Date` needs that.
func Define(e *env.Env, snap *txlog.Snapshot, def Definition) (Target, error) {
	target, err := define(e, snap, def)
	if !errors.Is(err, deltaerr.InvalidColumnName) || HasProperty(def.Properties, MappingKey) {
		return target, err
	}
	properties := map[string]string{MappingKey: "name"}
	maps.Copy(properties, def.Properties)
	def.Properties = properties
	target, err = define(e, snap, def)
	if err != nil {
		return Target{}, err
	}
	for path, f := range def.Schema.All() {
		if unmapped := (txlog.Layout{Schema: schema.Schema{{Name: f.Name}}, Config: txlog.Config{ColumnMapping: "none"}}); unmapped.CheckNames() != nil {
			target.MappedFor = path
			break
		}
	}
	return target, nil
}

// HasProperty reports whether a property is set, in any letter case.
func HasProperty(properties map[string]string, key string) bool {
	return slices.ContainsFunc(slices.Collect(maps.Keys(properties)), func(k string) bool { return strings.EqualFold(k, key) })
}

func define(e *env.Env, snap *txlog.Snapshot, def Definition) (_ Target, err error) {
	def.Schema = chars.Declare(def.Schema)
	var m txlog.Metadata
	switch {
	case snap == nil && def.IsPlaceholder:
		m, err = txlog.NewPlaceholderMetadata(def.Properties)
	case snap == nil:
		m, err = txlog.NewMetadata(def.Schema, def.PartitionBy, def.Properties)
	default:
		m, err = snap.Metadata().Replace(def.Schema, def.PartitionBy, def.Properties)
	}
	if err != nil {
		return Target{}, err
	}
	m.Description = def.Comment
	target, err := NewTarget(e, snap, m, def.ClusterBy)
	if err != nil {
		return Target{}, err
	}
	target.Txns = sidestate.Clear(snap)
	_, err = ListedStatsColumns(target.Layout)
	return target, cmp.Or(err, checkGeneratedTypes(e, target.Layout.Schema))
}

// Change returns the change that makes the table the target, and no more.
func (t Target) Change(operation string, parameters map[string]any) *commit.Change {
	return &commit.Change{Transaction: txlog.Transaction{Operation: operation, Parameters: parameters, Metadata: t.Metadata, Domains: t.Domains, Txns: slices.Clip(t.Txns)}}
}

// Announce tells the user of a choice that Define made for them, and how to do without.
func (t Target) Announce(e *env.Env, instead deltaerr.Remedy) {
	if t.MappedFor == nil {
		return
	}
	const note = "the table uses column mapping (%s=name), because Delta allows a name such as %s only with it; Polars cannot read such a table"
	e.Logger.Info(fmt.Sprintf(note, MappingKey, t.MappedFor), "advice", deltaerr.Advice{instead})
}

// AdviseCleanNames returns the way for a load to do without column mapping. A nil wording
// leaves the words to whoever reads the log.
func AdviseCleanNames(wording deltaerr.Wording) deltaerr.Remedy {
	remedy := deltaerr.CleanNames.Use("for a new table that does without")
	if wording == nil {
		return remedy
	}
	return deltaerr.Do(deltaerr.Advice{remedy}.Words(wording))
}

// Parameters returns the history's parameters of a commit that defines the table.
func (t Target) Parameters(managed bool) map[string]any {
	clusterBy := []string{}
	for _, path := range t.Layout.ClusteringColumns {
		clusterBy = append(clusterBy, path.String())
	}
	parameters := map[string]any{
		"isManaged": fmt.Sprint(managed), "description": nil, "properties": t.metadata.Configuration,
		"partitionBy": t.Layout.PartitionColumns, "clusterBy": clusterBy,
	}
	if t.metadata.Description != "" {
		parameters["description"] = t.metadata.Description
	}
	return parameters
}

// FitOptions say how far a table and its data may differ.
type FitOptions struct {
	// MergeSchema lets the table gain the data's new fields, and wider types.
	MergeSchema bool
	// Assign converts values as SQL assignment does, rounding included.
	// Otherwise each must convert exactly.
	Assign bool
}

// CastMode returns the mode in which to convert the data.
func (o FitOptions) CastMode() expr.CastMode {
	if o.Assign {
		return expr.Assignment
	}
	return expr.Exact
}

// Fit returns the table that can take rows of data, matching columns by name.
// If that needs a change which the options do not allow, the error shows it.
func Fit(e *env.Env, snap *txlog.Snapshot, data schema.Schema, opts FitOptions) (Target, error) {
	table := snap.Schema()
	merged, err := schema.Merge(table, data, schema.MergeOptions{
		Widen:     snap.Config().TypeWidening,
		KeepTypes: !opts.MergeSchema,
		Converts:  func(from, to schema.Type) bool { return expr.CanConvert(from, to, opts.CastMode()) },
	})
	switch err := cmp.Or(err, merged.CheckStorable()); {
	case err != nil:
		return Target{}, err
	case merged.Equal(table):
		return Current(snap), nil
	case !opts.MergeSchema:
		return Target{}, deltaerr.MetadataMismatch.Advise(deltaerr.Advice{deltaerr.MergeSchema.Use("to add them"), deltaerr.OverwriteSchema.Use("to replace the table")},
			"the data has columns that the table lacks:\n%s\n", schema.Diff(table, data))
	}
	if err := CheckRetyped(e, snap.Layout(), merged); err != nil {
		return Target{}, err
	}
	m, err := snap.Metadata().WithSchema(chars.Declare(merged))
	if err != nil {
		return Target{}, err
	}
	return NewTarget(e, snap, m, snap.Layout().ClusteringColumns)
}

// CheckRetyped refuses a schema that changes the type of a column which a
// constraint or a generated column uses, as their results could change with it.
func CheckRetyped(e *env.Env, layout *txlog.Layout, next schema.Schema) error {
	checks, err := Checks(e, layout)
	if err != nil || len(checks) == 0 {
		return err
	}
	for path, f := range layout.Schema.All() {
		if now, _, err := next.Resolve(path); err != nil || f.Type.Kind.IsNested() || now.Type.Equal(f.Type) {
			continue
		}
		for _, check := range checks {
			if check.Uses(path) {
				return check.Refuse("change the type of", path)
			}
		}
	}
	return nil
}

// accepts reports whether files written for one layout are just as they would
// be for another, and have passed all of its rules.
func accepts(next, written *txlog.Layout) bool {
	if !slices.Equal(next.PartitionColumns, written.PartitionColumns) || next.Config.ColumnMapping != written.Config.ColumnMapping {
		return false
	}
	if next.Config.MaterializePartitions && !written.Config.MaterializePartitions && len(next.PartitionColumns) > 0 {
		return false
	}
	for name, condition := range next.Config.Constraints {
		if written.Config.Constraints[name] != condition {
			return false
		}
	}
	return extends(next.Schema, written.Schema)
}

// extends reports whether next is written with no more than fields added that
// may be NULL, and comments and indexes changed.
func extends(next, written schema.Schema) bool {
	found := 0
	for _, f := range next {
		i := written.Index(f.Name)
		if i < 0 {
			if !f.Nullable || IsIdentity(f) || f.Text(schema.GenerationKey)+f.Text(schema.DefaultKey)+f.Text(invariantsKey) != "" {
				return false
			}
			continue
		}
		found++
		if !comparablePart(f).Identical(comparablePart(written[i])) || !extends(f.Type.Fields, written[i].Type.Fields) {
			return false
		}
	}
	return found == len(written)
}

// comparablePart returns f without its own fields, its comment and its bloom index.
func comparablePart(f schema.Field) schema.Schema {
	f.Type.Fields = nil
	f.Metadata = maps.Clone(f.Metadata)
	maps.DeleteFunc(f.Metadata, func(key string, _ any) bool {
		return key == schema.CommentKey || strings.HasPrefix(key, "delta.bloomFilter.")
	})
	return schema.Schema{f}
}
