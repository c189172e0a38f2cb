package delta

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/internal/catalog"
	"github.com/deltastore/deltastore/internal/scalar"
	"github.com/deltastore/deltastore/internal/sql"
	"github.com/deltastore/deltastore/internal/suggest"
)

func (x *execution) set(n *sql.Set) error {
	on, isBool := scalar.ParseBool(n.Value)
	var change func(*sessionState)
	valid := true
	switch strings.ToLower(n.Key) {
	case "spark.sql.session.timezone":
		zone, ok := scalar.ParseZone(n.Value)
		settings := *x.env
		settings.Zone = zone
		change, valid = func(s *sessionState) { s.engine = &engine{&settings, x.open} }, ok
	case "spark.sql.sources.partitionoverwritemode":
		dynamic := strings.EqualFold(n.Value, "dynamic")
		change, valid = func(s *sessionState) { s.dynamicPartitions = dynamic }, dynamic || strings.EqualFold(n.Value, "static")
	case "spark.databricks.delta.schema.automerge.enabled":
		change, valid = func(s *sessionState) { s.autoMerge = on }, isBool
	case "spark.databricks.delta.retentiondurationcheck.enabled":
		change, valid = func(s *sessionState) { s.forceVacuum = !on }, isBool
	case "spark.databricks.delta.commitinfo.usermetadata":
		change = func(s *sessionState) { s.userMetadata = n.Value }
	default:
		return deltaerr.UnsupportedFeature.Errorf("the setting %s is not supported; remove the SET", n.Key)
	}
	if !valid {
		return deltaerr.InvalidArgument.Errorf("%s cannot be set to %q", n.Key, n.Value)
	}
	x.session.update(change)
	return nil
}

func (x *execution) use(n *sql.Use) error {
	database, err := x.session.warehouse.existingDatabase(x.ctx, n.Database)
	if err == nil {
		x.session.update(func(s *sessionState) { s.database = database })
	}
	return err
}

func (x *execution) createDatabase(n *sql.CreateDatabase) error {
	database, err := catalog.CheckName(n.Name)
	if err != nil {
		return err
	}
	created, err := x.catalog.CreateDatabase(x.ctx, database)
	if err == nil && !created && !n.IfNotExists {
		return deltaerr.DatabaseExists.Errorf("database %s already exists; add IF NOT EXISTS to allow that", database)
	}
	return err
}

func (x *execution) dropDatabase(n *sql.DropDatabase) error {
	database, err := catalog.CheckName(n.Name)
	if err != nil {
		return err
	}
	if err = x.catalog.DropDatabase(x.ctx, database, n.Cascade); n.IfExists && errors.Is(err, deltaerr.DatabaseNotFound) {
		return nil
	}
	return err
}

func (x *execution) createView(n *sql.CreateView) error {
	if _, exists := x.views[strings.ToLower(n.Name)]; exists && !n.Replace {
		return deltaerr.ViewExists.Errorf("the temporary view %s already exists; use CREATE OR REPLACE", n.Name)
	}
	f, err := relationFrame(x.ctx, x.engine, &sql.Subquery{Query: n.Query, Alias: n.Alias}, x.resolve)
	if err == nil {
		x.session.CreateOrReplaceTempView(n.Name, f)
	}
	return err
}

func (x *execution) dropView(n *sql.DropView) error {
	name := strings.ToLower(n.Name)
	if _, exists := x.views[name]; !exists && !n.IfExists {
		return deltaerr.TableNotFound.Errorf("no temporary view %s%s", n.Name, suggest.Hint(name, slices.Sorted(maps.Keys(x.views))))
	}
	x.session.changeViews(func(views map[string]*Frame) { delete(views, name) })
	return nil
}

func (x *execution) dropTable(n *sql.DropTable) error {
	if _, isView := x.view(n.Table); isView {
		return x.dropView(&sql.DropView{Name: n.Table.Name[0]})
	}
	if n.Table.Name == nil {
		return deltaerr.UnsupportedFeature.Errorf("DROP TABLE takes a name; to be rid of a table at a location, delete its folder")
	}
	name, err := x.tableName(n.Table)
	if err != nil {
		return err
	}
	dropped, err := x.catalog.Drop(x.ctx, name)
	if err == nil && !dropped && !n.IfExists {
		return x.catalog.NotFound(x.ctx, name)
	}
	return err
}
