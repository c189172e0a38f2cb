package main

import (
	"context"

	"github.com/spf13/pflag"

	"github.com/deltastore/deltastore/ingest"
	"github.com/deltastore/deltastore/ingest/postgres"
)

type postgresFlags struct {
	options    postgres.Options
	removeSlot bool
}

func (f *postgresFlags) addFlags(flags *pflag.FlagSet) {
	flags.StringArrayVar(&f.options.From, "from", nil, "PostgreSQL: the `table` to replicate, or for DB.* a list or pattern such as 'public.*,!tmp_*'")
	flags.StringVar(&f.options.Slot, "slot", "", "PostgreSQL: the `name` of the replication slot (default: made from the target's location)")
	flags.StringVar(&f.options.Publication, "publication", "", "PostgreSQL: the `name` of the publication to use or make (default: the slot's)")
	flags.StringSliceVar(&f.options.TextColumns, "text-columns", nil, "PostgreSQL: store these `columns` as their text")
	flags.BoolVar(&f.options.ClampInfinity, "clamp-infinity", false, "PostgreSQL: store infinite dates and timestamps as in the year 1 or 9999")
	flags.BoolVar(&f.options.FreshCopy, "fresh-copy", false, "PostgreSQL: copy afresh each table that cannot resume")
	flags.BoolVar(&f.removeSlot, "remove-slot", false, "PostgreSQL: load nothing, but drop the slot and the publication that was made for it")
}

func (f *postgresFlags) open(ctx context.Context, location string, c *ingestCommand) (ingest.Source, error) {
	if len(f.options.From) == 0 && !f.removeSlot {
		return nil, usagef("PostgreSQL needs --from, to name the table or tables to replicate")
	}
	source, err := postgres.New(location, f.options)
	if err != nil {
		return nil, err
	}
	if !f.removeSlot {
		return source, nil
	}
	removed, err := removeSlot(ctx, source, c)
	if removed.Slot != "" {
		c.app.notef("dropped the slot %s", removed.Slot)
	} else if err == nil {
		c.app.notef("%s has no slot for %s", source, c.target)
	}
	if removed.Publication != "" {
		c.app.notef("dropped the publication %s", removed.Publication)
	}
	return nil, err
}

func removeSlot(ctx context.Context, source *postgres.Source, c *ingestCommand) (postgres.Removed, error) {
	if database, ok := c.database(); ok {
		return source.RemoveDatabaseSlot(ctx, c.app.warehouse, database)
	}
	table, err := c.app.destination(ctx, c.target)
	if err != nil {
		return postgres.Removed{}, err
	}
	return source.RemoveSlot(ctx, table)
}
